"""Codes of the International Patent Classification, in any office's spelling. CPC is alike."""

import re
from collections.abc import Sequence

from chronotext._data.column_names import PATENT_CODES, rank
from chronotext._data.read_options import IPC_LEVELS
from chronotext._utils.messages import quoted

_CODE = re.compile(
    r"""
    (?:[1-8]\s?)?                                # The edition, in older records.
    ([A-HY]) (?:\s?(\d\d|[ ]\d(?=[A-Z])) (?:\s?([A-Z])
        (?: (\d{4})(\d{6})                       # WIPO's fixed width.
          | \s*(\d{2,3})(\d\d)(?!\s*[\d/:])       # The USPTO's old form, with no slash.
          | \s*(\d{1,4}) (?:\s*[/:]\s*(\d{1,6}?)(?=\d{8}[A-Z]|\D|$))?
        )?
    )?)?
    (?:\s*\d{8}[\w ]*|\s*\(\d{4}\.\d\d\)|\s+[A-Z](?=\s*(?:[,;|]|$)))?    # Version and flags.
    (?:\s*[,;|]\s*|\s+|$)
    """,
    re.VERBOSE | re.ASCII,
)


def truncate_codes(written: str, level: str) -> list[str]:
    """The codes in `written`, at `level`. ValueError says why, if there is none.

    >>> truncate_codes("H01J029/76; G06F  17/30  20060101AFI20051008RMEP", "group")
    ['H01J 29/00', 'G06F 17/00']
    """
    codes = []
    for levels in _codes_in(written):
        if len(levels) <= IPC_LEVELS.index(level):
            raise ValueError(f"the patent code {quoted(levels[-1])} has no {level}")
        codes.append(levels[IPC_LEVELS.index(level)])
    return codes


def full_codes(written: str) -> list[str]:
    """The codes in `written`, in the standard spelling and as fine as they were given."""
    return [levels[-1] for levels in _codes_in(written)]


def is_code_column(name: str | None, cells: Sequence[str]) -> bool:
    """Whether a column is named for patent codes and holds them, finer than a class."""
    is_named = rank(name or "", PATENT_CODES) is not None
    return is_named and any(re.search(r"[A-HY]\d\d[A-Z]", cell) for cell in cells[:100])


def _codes_in(written: str) -> list[list[str]]:
    """Each code at each of the levels that it has."""
    text, codes, position = written.strip().upper(), [], 0
    while position < len(text):
        if not (match := _CODE.match(text, position)):
            raise ValueError(f"{quoted(written.strip())} is not a patent code such as H01J 29/76")
        section, number, subclass = match.group(1, 2, 3)
        group = match[4] or match[6] or match[8]
        subgroup = (match[5] or "").rstrip("0") or match[7] or match[9] or ""
        levels = [section]
        if number:
            levels.append(f"{section}{int(number):02}")
        if subclass:
            levels.append(levels[-1] + subclass)
        if group:
            stem = f"{levels[-1]} {int(group)}/"
            levels += [f"{stem}00", stem + subgroup.ljust(2, "0")]
        codes.append(levels)
        position = match.end()
    return codes
