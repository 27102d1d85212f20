"""What each character is to the tokeniser, and the preparation of text that is not ASCII."""

import re
import unicodedata

import numpy as np

from chronotext._utils.arrays import Ints

# KINDS is filled in as characters are met: classing all of Unicode would slow every start.
UNCLASSED, SPACE, LETTER, MARK, SYMBOL, FLAG, UNSPACED = range(7)
KINDS = np.zeros(0x110000, np.uint8)

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u3096\u30a1-\u30fa"
# Thai, Lao, Tibetan, Myanmar, Khmer, Tai, Balinese, Javanese, Yi, and the Japanese repeat signs.
_OTHERS = "\u0e00-\u109f\u1780-\u17ff\u1950-\u1aaf\u1b00-\u1b7f\ua980-\ua9df\ua000-\ua48f々ー"
_UNSPACED = re.compile(f"[{_HAN}{_KANA}{_OTHERS}]")
_HAN_RUN = re.compile(f"[{_HAN}]+")
_ANY_KANA = re.compile(f"[{_KANA}]")
# Soft hyphens, direction marks and variation selectors change how a word looks, not what it is.
_INVISIBLE = re.compile("[\u00ad\u200e\u200f\u2060\ufe0e\ufe0f\ufeff]")


def prepare(text: str) -> tuple[str, bool]:
    """`text` normalised and in lower case, and whether its Chinese has been cut into words."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text).lower()).replace("’", "'")
    if not _HAN_RUN.search(text) or _ANY_KANA.search(text):
        return text, False
    import rjieba

    return _HAN_RUN.sub(lambda run: f" {' '.join(rjieba.cut(run[0]))} ", text), True


def classify(code_points: Ints) -> None:
    for code_point in code_points.tolist():
        KINDS[code_point] = _kind(chr(code_point))


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    joins = character in "\u200c\u200d" or "\U000e0020" <= character <= "\U000e007f"
    if category[0] == "M" or joins or "\U0001f3fb" <= character <= "\U0001f3ff":  # skin tones
        return MARK
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return FLAG
    if category[0] in "LN" or character == "_":
        return UNSPACED if category[0] == "L" and _UNSPACED.match(character) else LETTER
    # Punctuation made no corpus more accurate. Unassigned code points are mostly new emoji.
    is_symbol = category in ("Sc", "So", "Cn", "Co") or (category == "Sm" and character > "~")
    return SYMBOL if is_symbol else SPACE


classify(np.arange(128))
