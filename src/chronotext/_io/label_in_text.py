"""Labels that are written in their own texts, as in "[billing] Wrong amount"."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from chronotext._data.corpus import Corpus
from chronotext._data.doubts import doubt
from chronotext._data.labels import Labels
from chronotext._data.values import has_content
from chronotext._utils.arrays import Ints
from chronotext._utils.messages import option, quoted

# Set by hand: the shares of the texts that count as nearly all, and as many.
_ALL, _MANY = 0.9, 0.3
_MIN_ROWS, _SAMPLE_ROWS = 20, 200


def settle_labels_in_text(corpus: Corpus, choice: str | None) -> Corpus:
    """Keep or remove the labels in the texts, as `choice` says. With no choice, look for them."""
    if choice is None and corpus.labelled.sum() >= _MIN_ROWS:
        rows = _sample(np.flatnonzero(corpus.labelled))
        texts, labels = corpus.texts.gather(rows), corpus.label_sets.take(rows)
        lists = labels.to_lists()
        own = np.array([*map(_mentions_any, texts, lists)])
        # Texts that list every label, as a prompt does, give nothing away.
        if own.mean() >= _MANY and own.mean() - _share_with_other_label(texts, lists) >= _MANY:
            choice = "keep"
        # If the texts are nothing but their labels, the labels cannot be removed.
        if own.mean() >= _ALL and choice and has_content(without_labels(texts, labels)).any():
            doubt(
                "label",
                f"{corpus.source}: {own.mean():.0%} of the texts contain their own label, as "
                f"{quoted(texts[int(own.argmax())], 40)} does. If new texts will not, pass "
                f"{option('label_in_text', 'remove')}; if they will, "
                f"{option('label_in_text', 'keep')}.",
            )
    if choice == "remove":
        corpus = replace(corpus, texts=without_labels(corpus.texts, corpus.label_sets))
    return replace(corpus, read_options=replace(corpus.read_options, label_in_text=choice))


def without_labels(texts: pl.Series, labels: Labels) -> pl.Series:
    """Return each text without the first mention of each of its labels."""
    stripped = []
    for text, names in zip(texts.to_list(), labels.to_lists(), strict=True):
        for name in names:
            text = _mention(name).sub("", text, count=1)
        stripped.append(text.strip())
    return pl.Series(texts.name, stripped, pl.String)


def tagged_share(texts: pl.Series, labels: Labels) -> float:
    """Return the share of the texts that begin with their own label, or set it off as a tag."""
    rows = _sample(np.arange(len(texts)))
    is_tagged = [
        any(
            match.start() == 0 or match[1]
            for name in names
            for match in _mention(name).finditer(text)
        )
        for text, names in zip(texts.gather(rows), labels.take(rows).to_lists(), strict=True)
    ]
    return float(np.mean(is_tagged))


def _sample(rows: Ints) -> Ints:
    return np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLE_ROWS), replace=False)


def _share_with_other_label(texts: pl.Series, lists: list[list[str]]) -> float:
    """Return the share of the texts that mention the label of another row, drawn at random."""
    drawn = [lists[row] for row in np.random.default_rng(0).permutation(len(lists))]
    wrong = [set(others) - set(own) for own, others in zip(lists, drawn, strict=True)]
    mentions = [
        _mentions_any(text, names) for text, names in zip(texts, wrong, strict=True) if names
    ]
    return float(np.mean(mentions or [True]))


def _mentions_any(text: str, names: Iterable[str]) -> bool:
    # The plain search is only a quick way to rule most texts out.
    lower = text.lower()
    return any(_words(name)[0] in lower and _mention(name).search(text) for name in names)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\s_-]+", name.lower()) or [name]


@lru_cache(maxsize=4096)
def _mention(name: str) -> re.Pattern[str]:
    """Return the pattern of a label as whole words, with any brackets or colon around it."""
    words = r"[\s_-]+".join(map(re.escape, _words(name)))
    return re.compile(rf"([\[(<#【]*)(?<!\w){words}(?!\w)[\])>】:]*", re.IGNORECASE)
