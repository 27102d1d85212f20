"""Codes of the International Patent Classification, in any office's spelling. Also CPC."""

import re
from collections.abc import Iterable

from chronotext._data.read_options import IPC_LEVELS
from chronotext._io.column_names import PATENT_CODES, is_named
from chronotext._utils.messages import quoted

_CODE = re.compile(
    r"""
    (?:[1-8]\s?)?                                      # The edition, in older records.
    (?P<section>[A-HY]) (?:\s?(?P<class>\d\d|[ ]\d(?=[A-Z])) (?:\s?(?P<subclass>[A-Z])
        (?: (?P<wipo_group>\d{4})(?P<wipo_subgroup>\d{6})      # WIPO's fixed width.
          | \s*(?P<packed>\d{4,5}|\d00)(?!\s*[\d/:])            # The USPTO's, with no slash.
          | \s*(?P<group>\d{1,4}) (?:\s*[/:]\s*(?P<subgroup>\d{1,6}?)(?=\d{8}[A-Z]|\D|$))?
        )?
    )?)?
    (?:\s*\d{8}[\w ]*|\s*\(\d{4}\.\d\d\)|\s+[A-Z]$)?   # The version and flags.
    (?:\s+|$)
    """,
    re.VERBOSE | re.ASCII,
)
_SEPARATORS = re.compile(r"[,;|\n]")
# In the USPTO's fixed width, a blank may stand for the zero in a group such as 403.
_BLANK_FOR_ZERO = re.compile(r"(\d\d ?[A-Z] *\d) (?=\d(?:/|\d\d\b))")
_THREE_DIGITS = re.compile(r"(\d\d ?[A-Z]) +(\d)(\d\d)$")
_MISSING = {"", "NONE", "NULL", "N/A", "NA", "NAN", "UNKNOWN", "-"}


def truncate_codes(text: str, level: str) -> tuple[list[str], list[str]]:
    """Return the codes in `text` at `level`, and a message for each part that has no such code.

    >>> truncate_codes("H01J029/76;; G06F  17/30  20060101AFI20051008RMEP; A01", "group")
    (['H01J 29/00', 'G06F 17/00'], ['the patent code "A01" has no group'])
    """
    codes, invalid = _parse_codes(text)
    faults = [f"{quoted(part)} is not a patent code such as H01J 29/76" for part in invalid]
    depth, truncated = IPC_LEVELS.index(level), []
    for levels in codes:
        if depth < len(levels):
            truncated.append(levels[depth])
        else:
            faults.append(f"the patent code {quoted(levels[-1])} has no {level}")
    return truncated, faults


def normalise_office_codes(text: str) -> tuple[list[str], list[str]]:
    """Return the codes in a patent office's XML in the standard spelling, and the invalid parts.

    An office always gives the subgroup, so three digits with no slash are not a main group.

    >>> normalise_office_codes("C 07D 4 3/02; A47L 904; None; Q1")
    (['C07D 403/02', 'A47L 9/04'], ['Q1'])
    """
    parts = (_THREE_DIGITS.sub(r"\1 \2/\3", part.strip()) for part in _SEPARATORS.split(text))
    codes, invalid = _parse_codes(";".join(parts))
    return [levels[-1] for levels in codes], invalid


def code_levels(label: str) -> list[str]:
    """Return a code at each of the levels that it has; nothing, if the label is not one code."""
    codes, invalid = _parse_codes(label)
    return codes[0] if len(codes) == 1 and not invalid else []


def is_code_column(name: str, cells: Iterable[str]) -> bool:
    """Return whether a column is named for patent codes and holds them, finer than a class."""
    has_subclass = re.compile(r"[A-HY]\d\d[A-Z]").search
    return is_named(name, PATENT_CODES) and any(map(has_subclass, cells))


def _parse_codes(text: str) -> tuple[list[list[str]], list[str]]:
    """Return each code at each of the levels that it has, and the parts that are not codes."""
    codes, invalid = [], []
    for part in map(str.strip, _SEPARATORS.split(text)):
        if part.upper() in _MISSING:
            continue
        rest, position = _BLANK_FOR_ZERO.sub(r"\g<1>0", part.upper()), 0
        in_part = []
        while match := _CODE.match(rest, position):
            in_part.append(_levels(match))
            position = match.end()
        if position < len(rest):
            invalid.append(part)
            # Before unreadable text, a lone letter is likelier to be a word than a section.
            in_part = [levels for levels in in_part if len(levels) > 2]
        codes += in_part
    return codes, invalid


def _levels(code: re.Match[str]) -> list[str]:
    levels = [code["section"]]
    if code["class"]:
        levels.append(f"{code['section']}{int(code['class']):02}")
    if code["subclass"]:
        levels.append(levels[-1] + code["subclass"])
    if code["wipo_group"]:
        group, subgroup = code["wipo_group"], code["wipo_subgroup"].rstrip("0")
    elif code["packed"]:
        group, subgroup = code["packed"][:-2], code["packed"][-2:]
    else:
        group, subgroup = code["group"], code["subgroup"] or ""
    if group:
        stem = f"{levels[-1]} {int(group)}/"
        levels += [f"{stem}00", stem + subgroup.ljust(2, "0")]
    return levels
