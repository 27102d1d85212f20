"""One token each for all user names, all links and all hashtags, as in Huang and Paul."""

from dataclasses import replace

import polars as pl

from chronotext._features.dataset import Dataset, DocumentStore

# Tokens are in lower case, so the underscores keep these apart from "user", "url" and "hashtag".
_PLACEHOLDERS = {
    r"(?i)\b(?:https?://|www\.)[!-~]+": " _URL_ ",
    r"\B@\w+": " _USER_ ",
    r"\B#\w*\p{L}\w*": " _HASHTAG_ ",
}


def mask(texts: pl.Series) -> pl.Series:
    """
    >>> mask(pl.Series(["@ann #flu https://t.co/x#y a@b.org C# #1"]))[0].split()
    ['_USER_', '_HASHTAG_', '_URL_', 'a@b.org', 'C#', '#1']
    """
    for pattern, placeholder in _PLACEHOLDERS.items():
        texts = texts.str.replace_all(pattern, placeholder)
    return texts


def with_placeholders(documents: Dataset) -> Dataset:
    own = documents.store
    masked = own.cached("placeholders", lambda: DocumentStore(mask(own.texts), own.days, own.table))
    return replace(documents, store=masked)
