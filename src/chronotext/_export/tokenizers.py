"""Tokenisers in the format of the `tokenizers` library, which every major language can run."""

import sys
from collections import defaultdict
from functools import cache
from itertools import groupby

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

from chronotext._features import tokens
from chronotext._features.encoder import MAX_CHARACTERS
from chronotext._methods.finetune.transformer import Transformer

SPACE = ord(" ")
# Where `tokens.fold_case` differs from lower case, and the apostrophe of `tokens.normalise`.
_FOLDED = {"ß": "ss", "ς": "σ", "ı": "i", "i\u0307": "i", "’": "'"}


def network_tokenizer(transformer: Transformer) -> str:
    """Return the network's tokeniser, with the steps of `Transformer.prepare` put first."""
    tokenizer = Tokenizer.from_str(transformer.tokenizer.to_str())
    steps: list[normalizers.Normalizer | None] = [
        normalizers.Replace(Regex(r"\A\s+\z"), ""),
        normalizers.Replace(Regex(rf"(?m)\A.{{{MAX_CHARACTERS}}}\K.+"), ""),
        normalizers.Prepend(transformer.prompt) if transformer.prompt else None,
    ]
    if transformer.lower_case:
        final_sigma = Regex(r"(?<=\p{Cased})Σ(?!\p{Cased})")
        steps += [normalizers.Replace(final_sigma, "ς"), normalizers.Lowercase()]
    steps.append(tokenizer.normalizer)
    tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    return str(tokenizer.to_str())


def unit_tokenizer() -> str:
    """Return a tokeniser whose ids are UTF-8: a space before each unit, and one at the end.

    It has no vocabulary, since the graph must also tell one unknown word from another.
    """
    spelled = {f"<0x{byte:02X}>": byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(spelled, [], byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFKD(),
            normalizers.Lowercase(),
            normalizers.Replace("\u0345", "ι"),
            normalizers.NFC(),
            *(normalizers.Replace(old, new) for old, new in _FOLDED.items()),
            normalizers.NFC(),
            normalizers.Replace(Regex(tokens.INVISIBLE.pattern), ""),
        ]
    )
    find_units = pre_tokenizers.Split(Regex(_unit_pattern()), "removed", invert=True)
    add_space = pre_tokenizers.Metaspace(replacement=" ", prepend_scheme="always", split=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([find_units, add_space])
    end = [("<0x20>", SPACE)]
    tokenizer.post_processor = processors.TemplateProcessing("$0 <0x20>", special_tokens=end)
    return str(tokenizer.to_str())


def punctuation_marks() -> list[str]:
    return [mark for run in _runs_by_class()[tokens.PUNCTUATION] for mark in run]


def _unit_pattern() -> str:
    """Return the rules of `tokens._find_tokens` as a regular expression."""
    # Ranges, unlike Unicode's named categories, are the same in every version of the library.
    classes = {
        kind: "[" + "".join(rf"\x{{{ord(run[0]):x}}}-\x{{{ord(run[-1]):x}}}" for run in runs) + "]"
        for kind, runs in _runs_by_class().items()
    }
    letter, mark, flag = (classes[kind] for kind in (tokens.LETTER, tokens.MARK, tokens.FLAG))
    inside = f"[{letter}{mark}]|'(?={letter})"
    words = [
        f"[0-9a-z_]#(?!{letter})",  # c#
        rf"[0-9](?:{inside})*+(?:\+\+)?",
        rf"{letter}(?:{inside}|-(?=[0-9]))*+(?:\+\+)?",  # cve-2021-44228, c++
    ]
    alone = [classes[tokens.SYMBOL], classes[tokens.UNSPACED]]
    graphemes = [
        f"{first}(?:{mark}|(?<=\u200d){joined})*+"
        for first, joined in [*zip(alone, alone, strict=True), (f"{flag}{{1,2}}", flag)]
    ]
    return "|".join([*words, *graphemes, classes[tokens.PUNCTUATION]])


@cache
def _runs_by_class() -> dict[int, list[str]]:
    """Return the characters of each class of `tokens`, in runs of consecutive code points."""
    runs = defaultdict(list)
    characters = map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)])
    for kind, run in groupby(characters, tokens.character_class):
        runs[kind].append("".join(run))
    return runs
