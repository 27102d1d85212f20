"""Takes out what a patent's text holds besides language. Polars runs the patterns."""

import polars as pl

# Unicode word boundaries would put a slower engine to work on every text that is not ASCII.
EDGE = r"(?-u:\b)"
_AND = r"\s*(?:,\s*(?:and|or)|[,;/–-]|and/or|and|or|to|through)\s*"


def _series(item: str) -> str:
    return f"{item}(?:{_AND}{item})*"


_NUMBER = rf"[0-9]+[a-z]?{EDGE}['′″\"]*"
_LETTER = r"(?:[a-z]|[ivx]{2,4})"
# "Figure of merit" stays: a reference needs its number.
_FIGURE = rf"(?:figs?\.?|figures?|drawings?)\s*{_series(_NUMBER)}"
_CLAIM = (
    rf"(?:(?:any\s+)?(?:one\s+)?of\s+)?(?:the\s+)?(?:(?:preceding|previous|foregoing)\s+claims?"
    rf"(?:\s+{_series(_NUMBER)})?|claims?\s+{_series(_NUMBER)})"
)
_POINTER = (
    r"(?:(?:as\s+)?(?:claimed|defined|described|illustrated|recited|set\s+forth|shown)\s+in"
    r"|according\s+to|in\s+accordance\s+with|see|cf\.|in|of)\s+"
)
_SIGN = rf"(?:[a-z]{{0,3}}{_NUMBER}|{_LETTER}{EDGE}['′]*)"

# Pattern and replacement, in order. Case is ignored.
_RULES = (
    (r"</?(?:sub|sup|b|i|u|o)>", ""),  # inside a word, as in CO<sub>2</sub>
    (r"<!--.*?-->|</?[a-z][\w:-]*(?:\s+[\w:-]+\s*=[^<>]*)?\s*/?>", " "),
    # A word that was broken over two lines is joined, but not "mono- or di-ester".
    (rf"- (and|or|to){EDGE}", " $1"),
    (r"(?-i)([a-z]{2})-\s+([a-z]{2})", "$1$2"),
    (rf"{EDGE}(?:{_POINTER})?(?:{_FIGURE}|{_CLAIM})", " "),
    # Reference signs and list designators: (12), (3a, 3b), [0012], (iv), b), 1. and bullets.
    (rf"(^|\s)[(\[]\s*(?:{_series(_SIGN)})?\s*[)\]]", "$1"),
    (rf"\({_series(_NUMBER)}\)", " "),
    (rf"(^|[.:;,\n]\s*|{EDGE}(?:and|or)\s+)(?:[0-9]{{1,2}}|{_LETTER})\)\s", "$1"),
    (r"(^|[:;\n])\s*(?:[0-9]{1,2}\.|[-*•·–])\s", "$1 "),
)


def clean(texts: pl.Series) -> pl.Series:
    """
    >>> clean(pl.Series(["A <b>pump</b> (12) as claimed in claim 1 has: a) a caf&eacute;"]))[0]
    'A pump has: a café'
    """
    cleaned = pl.lit(_repaired(texts))
    for pattern, replacement in _RULES:
        cleaned = cleaned.str.replace_all(f"(?i){pattern}", replacement)
    return pl.select(cleaned.str.replace_all(r"\s{2,}", " ").str.strip_chars()).to_series()


def _repaired(texts: pl.Series) -> pl.Series:
    """Text that was decoded wrongly, entities, ligatures and control characters."""
    from ftfy import fix_text

    rows = texts.str.contains(r"[^\x20-\x7e\n\t]|&#?\w+;").arg_true()
    mended = [
        fix_text(text, unescape_html=True, normalization="NFKC").replace("\xad", "")
        for text in texts.gather(rows)
    ]
    return texts.clone().scatter(rows, pl.Series(mended, dtype=pl.String))
