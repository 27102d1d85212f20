"""Text in any usual encoding, as UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from chronotext._data.read_options import ReadOptions
from chronotext._io.files import File, scratch_file
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.progress import note

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_WESTERN = "cp1252"
# Where two fit equally well, the earlier wins.
_USUAL = (
    *(_WESTERN, "cp1250", "cp1251", "gb18030", "cp932", "cp949", "big5", "euc_jp", "cp1254"),
    *("cp1253", "cp1255", "cp1256", "cp1257", "cp874", "mac_roman", "cp850", "koi8_r", "cp866"),
    "iso8859_2",
)
_SAMPLE_BYTES = 50_000
_NEAR_TIE = 0.1
# What the wrong encoding makes of letters, and the right one hardly ever does.
_ODD = re.compile(
    r"""
    [\x80-\x9f\ue000-\uf8ff\u2500-\u259f\uff61-\uff9f¤¦¨¯¸ƒˆ˜ˇ˘˙˛˝]
    | (?<=[^\W\d]) [^\w\s\x00-\x7f’‘´–—…·“”«»\u0591-\u0e7f\u3000-\u30ff\uff00-\uff60] (?=[^\W\d])
    | [¹²³¼½¾‚„†‡‰±] (?=[a-z]) | (?<=[a-z]) [¹³¼½¾ºª]
    | (?<=[a-zß-ÿа-яα-ω]) [À-ÞŠŽŒŸĄĆĘŁŃŚŹŻА-ЯΑ-Ω]
    | (?<=[À-ÿ]{3}) [À-ÿ] | (?<=[a-zþð]) ý (?=[a-zçþð]) | õ (?!e)
    | (?<=[A-Za-z]) [\u0370-\u0e7f] | [\u0370-\u0e7f] (?=[A-Za-z])
    | (?<=[a-z]) [\u2e80-\ud7ff] (?=[a-z])
    """,
    re.VERBOSE,
)


@contextmanager
def as_utf8(
    file: File, reading: ReadOptions, remembered: ReadOptions
) -> Iterator[tuple[IO[bytes], str]]:
    """The content, past any byte order mark, and the encoding that it had.

    UTF-8 with a few damaged bytes is passed on as it is, so that their rows can be named.
    """
    encoding = _checked(reading.encoding) if reading.encoding else _detect(file, remembered)
    if encoding in ("utf-8", "utf-8-sig"):
        yield _past_mark(file.content), "utf-8"
        return
    with scratch_file() as recoded:
        _recode(file, encoding, recoded)
        yield _past_mark(recoded), encoding


def is_encoding(name: str) -> bool:
    try:
        return bool("a".encode(name))
    except (LookupError, ValueError):
        return False


def _checked(encoding: str) -> str:
    if not is_encoding(encoding):
        raise ChronotextError(
            f'--encoding: "{encoding}" is unknown. Pass one such as utf-8, cp1252 or shift_jis.'
        )
    return codecs.lookup(encoding).name


def _detect(file: File, remembered: ReadOptions) -> str:
    head = file.head(4096)
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > max(len(head) // 20, min(even, odd) * 4):
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(rb"[\0-\x08\x0e-\x1a]", head)) > 8 + len(head) // 20 or head[:5] == b"%PDF-":
        raise ChronotextError(
            f"{file.name}: is not text, nor any known kind of table. "
            "Export it as CSV, Excel, JSON Lines or Parquet."
        )
    if _is_utf8(file):
        return "utf-8"
    encoding = _likeliest(_foreign_lines(file), remembered.encoding)
    tell = note if encoding in (_WESTERN, remembered.encoding) else warn
    tell(f"{file.name}: is not UTF-8, and was read as {encoding}. If it is not, pass --encoding.")
    return encoding


def _blocks(file: File) -> Iterator[bytes]:
    file.content.seek(0)
    return iter(partial(file.content.read, 2**18), b"")


def _is_utf8(file: File) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in _blocks(file):
            if not block.isascii() or decoder.getstate()[0]:
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        # Other encodings seldom form UTF-8's sequences by chance.
        sound = damaged = 0
        for block in _blocks(file):
            text = block.decode(errors="replace")
            damaged += (faults := text.count("\ufffd"))
            sound += len(text) - len(text.encode("ascii", "ignore")) - faults
        return sound >= damaged
    return True


def _foreign_lines(file: File) -> bytes:
    """Some lines that are not plain ASCII, wherever in the file they are."""
    file.content.seek(0)
    sample = bytearray()
    for line in iter(partial(file.content.readline, 4 * _SAMPLE_BYTES), b""):
        if not line.isascii():
            sample += line
            if len(sample) > _SAMPLE_BYTES:
                break
    return bytes(sample)


def _likeliest(sample: bytes, remembered: str | None) -> str:
    from charset_normalizer import from_bytes

    oddness = {}
    for encoding in dict.fromkeys([remembered or _WESTERN, *_USUAL]):
        try:
            text = codecs.getincrementaldecoder(_checked(encoding))().decode(sample)
        except ValueError:
            continue
        foreign = len(text) - len(text.encode("ascii", "ignore"))
        if not encoding.startswith("utf"):
            # The Chinese standard has Japan's syllables in the very places that Japan's has.
            kana = re.findall("[ぁ-ヶ]", text) if encoding == "gb18030" else []
            oddness[encoding] = (len(_ODD.findall(text)) + len(kana)) / max(foreign, 1)
    fitting = [name for name, odd in oddness.items() if odd <= min(oddness.values()) + _NEAR_TIE]
    if fitting[0] == remembered:
        return remembered
    # The detector knows languages, but on a few letters its confidence means little.
    scores = dict.fromkeys(fitting, -1.0)
    for encoding in fitting:
        for match in from_bytes(sample, cp_isolation=[encoding], threshold=1):
            scores[encoding] = match.coherence - match.chaos
    if _WESTERN in scores:
        scores[_WESTERN] += _NEAR_TIE
        if len(sample) - len(sample.decode("ascii", "ignore")) < 40:
            return _WESTERN
    return max(scores, key=scores.__getitem__)


def _recode(file: File, encoding: str, target: IO[bytes]) -> None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for block in _blocks(file):
            text = decoder.decode(block)
            target.write(text.encode())
            line += text.count("\n")
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise ChronotextError(
            f"{file.name}, line {line}: is not {encoding} text. "
            "Pass the right --encoding, or save the file as UTF-8."
        ) from error


def _past_mark(content: IO[bytes]) -> IO[bytes]:
    content.seek(0)
    if content.read(3) != codecs.BOM_UTF8:
        content.seek(0)
    return content
