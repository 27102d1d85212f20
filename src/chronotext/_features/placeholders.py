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


def insert_placeholders(texts: pl.Series) -> pl.Series:
    """Replace each user name, link and hashtag by the placeholder of its kind.

    >>> insert_placeholders(pl.Series(["@ann #flu https://t.co/x#y a@b.org C# #1"]))[0].split()
    ['_USER_', '_HASHTAG_', '_URL_', 'a@b.org', 'C#', '#1']
    """
    for pattern, placeholder in _PLACEHOLDERS.items():
        texts = texts.str.replace_all(pattern, placeholder)
    return texts


def with_placeholders(documents: Dataset) -> Dataset:
    """Return the same rows, with placeholders in their texts."""
    store = documents.store

    def make_store() -> DocumentStore:
        texts = insert_placeholders(store.texts)
        return DocumentStore(texts, store.days, store.table, store.folding)

    return replace(documents, store=store.cached("placeholders", make_store))
