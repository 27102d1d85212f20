"""Infers the columns of the text and the date, and stops where a choice is only a guess.

A full column beats a nearly empty one; what was there when the label was given beats what came
later; a record's own field beats a nested one; and a usual name beats an unusual one.
"""

from collections.abc import Callable, Iterable, Sequence

from chronotext._data.date_column import join_date_parts, share_of_dates
from chronotext._data.doubts import Subject, doubt
from chronotext._data.read_options import as_typed
from chronotext._io.column_names import DATE, TEXT, TITLE, name_words
from chronotext._io.column_profile import SHORT_TEXT, ColumnProfile
from chronotext._io.nested import as_prose
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, quote_all, quoted
from chronotext._utils.progress import note

Names = tuple[str, ...]

# Set by hand. A column is nearly empty if it has this share of the fullest rival's values.
_NEARLY_EMPTY = 0.25
UNNAMED_RANK = 100
_DATE_PARTS = (
    {"year", "yr", "yyyy", "jahr", "annee", "ano", "anno", "年"},
    {"month", "mon", "mm", "monat", "mois", "mes", "mese", "月"},
    {"day", "dd", "tag", "jour", "dia", "giorno", "日"},
)


def infer_text(free: list[ColumnProfile], source: str, is_stand_in: bool) -> Names:
    """Return the text columns, or none. With `is_stand_in`, the model's own column is missing."""
    named = [each for each in free if each.is_named_text]
    unnamed = [each for each in free if each not in named and each.is_unnamed_text]
    texts = named + [each for each in unnamed if each.is_prose]
    is_sparse = sparse_among(texts)
    has_status = any(c.is_written_later and c.is_categorical and not c.is_numeric for c in free)
    has_body = any(_is_body(c) and not (c.is_written_later or _is_foreign(c)) for c in named)

    def drawbacks(each: ColumnProfile) -> tuple[int, ...]:
        # A comment is a review, and so the text itself, unless there is a status or another body.
        is_review = "comment" in name_words(each.field) and not (has_status or has_body)
        is_later = each.is_written_later and not is_review
        return _is_foreign(each), is_later, is_sparse(each), each.depth(TEXT, TITLE)

    def key(each: ColumnProfile) -> tuple[int, ...]:
        rank = each.rank(TEXT if _is_body(each) else TITLE)
        return *drawbacks(each), UNNAMED_RANK if rank is None else rank, "." in each.name

    named.sort(key=lambda each: (key(each), -each.mean_length))
    unnamed.sort(key=lambda each: (drawbacks(each), -each.mean_length))
    least = min(map(drawbacks, texts), default=None)
    leaders = [each for each in named if drawbacks(each) == least]
    unnamed = [each for each in unnamed if least is None or drawbacks(each) <= least]
    all_bodies = [*filter(_is_body, named)]

    # A title alone is the text only if no other column is plainly longer.
    title_length = max([SHORT_TEXT, *(each.mean_length for each in leaders)])
    is_longer = any(each.mean_length > title_length for each in unnamed)
    if leaders and (any(map(_is_body, leaders)) or not is_longer):
        fitting = [each for each in named if drawbacks(each)[:2] == drawbacks(leaders[0])[:2]]
        chosen = _title_and_body(fitting, leaders)
        tied = [c for c in all_bodies if c not in chosen and key(c) == key(chosen[-1])]
        rivals = [each for each in all_bodies if each not in chosen and not _is_foreign(each)]
        tied += [c for c in rivals if c.depth(TEXT, TITLE) < chosen[-1].depth(TEXT, TITLE)]
        if tied or chosen[-1].rank(TEXT) != 0:
            is_guess = bool(tied) or not (_is_body(chosen[-1]) or has_status)
            report_rivals("text", chosen, tied or rivals, source, is_guess)
        return tuple(each.name for each in chosen)
    if not unnamed:
        return tuple(c.name for c in free if c.rank(TEXT) == 0 and not c.has_objects)[:1]

    best, *others = unnamed
    rivals = [each for each in others if each.mean_length > 0.7 * best.mean_length]
    if leaders and best.is_list_of_terms:
        best, rivals = leaders[0], [best]
    report_rivals("text", [best], rivals + all_bodies, source, is_guess=True)
    if is_stand_in and best.sample.table.width > 1 and best.mean_length < SHORT_TEXT:
        doubt(
            "text",
            f"{source}: lacks the model's text column, and {quoted(best.name)} may be something "
            f"else. Add the column, or pass {as_typed('text', best.name)}.",
        )
    return (best.name,)


def _is_foreign(text: ColumnProfile) -> bool:
    """Return whether a text describes something else: an author, a category, the whole file."""
    is_shared = len(text.path) > 1 and text.is_categorical
    return text.is_of_another_record or ((is_shared or text.is_constant) and text.rank(TEXT) != 0)


def _title_and_body(
    named: list[ColumnProfile], leaders: list[ColumnProfile]
) -> list[ColumnProfile]:
    """Return the best title and the best body, or two titles if there is no body."""
    depth = leaders[0].depth(TEXT, TITLE)
    # A nested field is the document's own if every document has a different value there.
    own = [
        each
        for each in named
        if each.depth(TEXT, TITLE) <= depth
        or (len(each.path) > 1 and each.distinct_share * each.fill > 0.9)
    ]
    titles, bodies = [each for each in own if not _is_body(each)], [*filter(_is_body, own)]
    if not bodies:
        return leaders[:2]
    if bodies[0].rank(TEXT) == 0 and bodies[0] in leaders and bodies[0].name == bodies[0].root:
        return bodies[:1]  # A column called "text" is the whole text.
    return titles[:1] + bodies[:1]


def infer_date(free: list[ColumnProfile], text: Names, source: str) -> Names:
    """Return the column of the date, those of its year, month and day, or none."""

    def is_named_date(each: ColumnProfile) -> bool:
        # A column called "date" is the date even if it is faulty: its faults must be reported.
        if each.rank(DATE) == 0:
            return True
        return each.rank(DATE) is not None and share_of_dates(each.cells, numbers=True) >= 0.5

    free = [each for each in free if each.name == each.root]
    dates = [*filter(is_named_date, free)]
    if not any(each.fill > 0.5 and not each.is_later_event for each in dates):
        unnamed = (each for each in free if each not in dates)
        dates += [each for each in unnamed if share_of_dates(each.cells, numbers=False) >= 0.7]
    is_sparse = sparse_among(dates)

    def key(each: ColumnProfile) -> tuple[int, ...]:
        rank, depth = each.rank(DATE), each.depth(DATE, envelope=envelope_of(text))
        drawbacks = each.is_of_another_record, is_sparse(each), each.is_later_event
        return *drawbacks, rank is None, depth, rank or 0

    dates.sort(key=key)
    parts = _find_date_parts(free)
    if parts and (not dates or dates[0].name in parts or any(key(dates[0])[:3])):
        return parts
    if not dates:
        return ()
    best, *rivals = dates
    tied = [each for each in rivals if key(each) == key(best) and not _same_days(each, best)]
    if tied or best.rank(DATE) != 0:
        report_rivals("date", [best], tied or rivals, source, is_guess=bool(tied))
    return (best.name,)


def envelope_of(text: Names) -> set[str]:
    """Return the objects whose fields are the document's own: its metadata, and its text's."""
    return {"meta", "metadata", *(part for name in text for part in name.split(".")[:-1])}


def report_rivals(
    role: Subject,
    chosen: Sequence[ColumnProfile],
    rivals: Sequence[ColumnProfile],
    source: str,
    is_guess: bool,
) -> None:
    """Name the rivals of the chosen columns, if there are any. Stop if the choice is a guess."""
    names = quote_all((each.name for each in rivals), 4)
    if rivals and is_guess:
        first = as_typed(role, ",".join(each.name for each in chosen))
        doubt(
            role,
            f"{source}: the {role} could be {quote_all((c.name for c in chosen), 4)}, or else "
            f"{names}. Choose with {first} or {as_typed(role, rivals[0].name)}.",
        )
    elif rivals:
        note(f"{source}: the {role} could also be {names}; see {option(role)}.")


def sparse_among(rivals: Iterable[ColumnProfile]) -> Callable[[ColumnProfile], bool]:
    """Return a test of whether a column is nearly empty, compared with the fullest of `rivals`."""
    fullest = max((each.fill for each in rivals if not each.is_of_another_record), default=0)
    return lambda each: each.fill < _NEARLY_EMPTY * fullest


def _same_days(one: ColumnProfile, other: ColumnProfile) -> bool:
    """Return whether two columns of dates begin alike in most rows, and so differ only in time."""
    first, second = (as_prose(each.column).str.head(len("2020-01-13")) for each in (one, other))
    return 2 * int((first == second).sum()) > len(first)


def _is_body(named: ColumnProfile) -> bool:
    return named.rank(TEXT) == 0 or named.rank(TITLE) is None


def _find_date_parts(free: list[ColumnProfile]) -> Names:
    """Return a column of years with its months and any days, as in "pub_year" and "pub_month"."""
    groups: dict[tuple[str, ...], dict[int, ColumnProfile]] = {}
    for each in free:
        words = name_words(each.name)
        for part, usual in enumerate(_DATE_PARTS):
            if usual.intersection(words) and not each.is_later_event:
                rest = tuple(word for word in words if word not in usual)
                groups.setdefault(rest, {}).setdefault(part, each)
    for parts in groups.values():
        if not (0 in parts and 1 in parts):
            continue
        year, month, day = parts[0], parts[1], parts.get(2)
        columns = [year, month, day] if day and day.is_numeric else [year, month]
        joined = join_date_parts([each.column for each in columns]).drop_nulls()
        if share_of_dates(joined, numbers=True) >= 0.7:
            return tuple(each.name for each in columns)
    return ()


def in_date_order(names: Names, source: str) -> Names:
    """Put the year first, then the month and the day, if the names say which is which."""
    if len(names) > len(_DATE_PARTS):
        raise ChronotextError(
            f"{source}: {option('date')} names {len(names)} columns. "
            "Pass one, or those of the year, the month and the day."
        )
    ordered = [name for usual in _DATE_PARTS for name in names if usual & {*name_words(name)}]
    return tuple(ordered) if sorted(ordered) == sorted(names) else names
