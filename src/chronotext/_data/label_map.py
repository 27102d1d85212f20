"""Renamed, merged, split and retired labels. A model remembers them, for later files."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from chronotext._data.corpus import Corpus
from chronotext._data.labels import Labels, normalise_label, variant_key
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import option, pluralise, quote_all, quoted
from chronotext._utils.serialisation import json_keys

_SENTIMENTS = ("negative", "neutral", "positive")
_EQUAL_VALUES = {"1": "true", "0": "false", "true": "1", "false": "0"}


@json_keys(label_map="new_names", retire="retired")
@dataclass(frozen=True)
class LabelMap:
    """Maps the labels in a file to those of a model."""

    # Each old name to its final one, or to the list of names that it was split into.
    new_names: Mapping[str, str | list[str]] = field(default_factory=dict)
    retired: list[str] = field(default_factory=list)
    stars: bool = False  # whether ratings become sentiments, before any renaming

    @classmethod
    def parse(cls, renamed: object, retired: object, stars: bool = False) -> "LabelMap":
        """Build a map from the user's options, whose labels may be of any type."""
        if not isinstance(renamed, Mapping | None):
            raise ChronotextError(
                f"{option('label_map')}: {renamed!r:.40} is not a map. Pass a dict."
            )
        given = {normalise_label(old): _names(new) for old, new in (renamed or {}).items()}
        steps = {old: new[0] for old, new in given.items() if len(new) == 1}
        if isinstance(retired, str) or not isinstance(retired, Iterable):
            retired = [] if retired is None else [retired]
        final_names = {old: _final_name(old, steps) for old in steps if steps[old] != old}
        split = {old: new for old, new in given.items() if len(new) > 1}
        return cls({**final_names, **split}, sorted({*map(normalise_label, retired)}), bool(stars))

    @cached_property
    def renamed(self) -> dict[str, str]:
        return {old: new for old, new in self.new_names.items() if isinstance(new, str)}

    @cached_property
    def split(self) -> dict[str, list[str]]:
        return {old: new for old, new in self.new_names.items() if isinstance(new, list)}

    def then(self, later: "LabelMap") -> "LabelMap":
        """Return this map followed by `later`. A name that `later` gives out is in use again."""
        revived = {name for new in later.without(self).new_names.values() for name in _names(new)}
        chained = {old: later.renamed.get(new, new) for old, new in self.renamed.items()}
        names = {**chained, **self.split, **later.new_names}
        kept = {old: new for old, new in names.items() if old not in revived or old in later.split}
        retired = sorted(set(self.retired) - revived | set(later.retired))
        return replace(self, new_names=kept, retired=retired)

    def without(self, earlier: "LabelMap") -> "LabelMap":
        """Return only the changes that `earlier` does not already make."""
        names = {o: n for o, n in sorted(self.new_names.items()) if earlier.new_names.get(o) != n}
        return replace(self, new_names=names, retired=sorted({*self.retired} - {*earlier.retired}))

    def rename(self, label: str) -> str | None:
        """Return the label's new name; or None if it is retired, or split into other names."""
        name = self.renamed.get(label, label)
        is_gone = name in self.retired or name not in self.split.get(name, [name])
        return None if is_gone or label in self.retired else name

    def warn_of_unknown_labels(self, labels: Iterable[str]) -> None:
        """Warn of names that match none of `labels`: a misspelt one would change nothing."""
        known = {*labels, *self.renamed.values(), *(_SENTIMENTS if self.stars else ())}
        for keyword, names in (("label_map", self.new_names), ("retire", self.retired)):
            if unknown := [name for name in names if name not in known]:
                warn(
                    f"{option(keyword)}: there is no label {quote_all(unknown, 5)} so far. "
                    "Check the spelling."
                )

    def apply(self, corpus: Corpus) -> Corpus:
        """Return the corpus with its labels mapped. Rows of only retired labels lose theirs."""
        if not (self.stars or self.new_names or self.retired):
            return corpus
        old = corpus.label_sets
        new_names = {
            name: self.rename(_sentiment(name, corpus.source) if self.stars else name)
            for name in old.names
        }
        lists = (filter(None, (new_names[name] for name in names)) for names in old.to_lists())
        labels = Labels.from_lists(lists, old.multi_label)
        emptied = (old.sizes > 0) & (labels.sizes == 0)
        if emptied.any():
            rows = f"{pluralise(emptied.sum(), 'row')} ({corpus.locations.describe_rows(emptied)})"
            warn(f"{corpus.source}: {rows} had only retired or split labels, and now none.")
        return replace(corpus, label_sets=labels, labelled=corpus.labelled & ~emptied)


def match_labels(labels: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Return the `known` label that each other one is a variant of, where there is exactly one.

    Variants differ in case, in spacing and punctuation, or in how an equal value is written.

    >>> match_labels(["TRUE", "cwe20", "1.0", "C", "11"], ["True", "CWE-20", "1", "C++", "1.1"])
    {'TRUE': 'True', 'cwe20': 'CWE-20', '1.0': '1'}
    """
    known = set(known)
    unknown = [label for label in labels if label not in known]
    by_key = defaultdict(list)
    for name in known if unknown else ():
        by_key[_unpadded(variant_key(name))].append(name)
    variants = {}
    for label in unknown:
        key = _unpadded(variant_key(label))
        matches = by_key.get(key) or by_key.get(_EQUAL_VALUES.get(key, key), [])
        if len(matches) == 1:
            variants[label] = matches[0]
    return variants


def _unpadded(key: str) -> str:
    """Drop a number's leading zeros, as a spreadsheet does."""
    return key.lstrip("0") or "0" if key.isdecimal() else key


def _names(new: object) -> list[str]:
    """Return the one or several new names of a label, without repeats."""
    names = new if isinstance(new, list | tuple) else [new]
    return list(dict.fromkeys(map(normalise_label, names))) or [""]


def _final_name(label: str, steps: Mapping[str, str]) -> str:
    """Follow a chain of renamings to its end.

    >>> _final_name("a", {"a": "b", "b": "c", "c": "c"})
    'c'
    """
    name = label
    for _ in steps:
        name = steps.get(name, name)
    if not name or steps.get(name, name) != name:
        fault = "is renamed in a circle" if name else "gets an empty name"
        raise ChronotextError(
            f"{option('label_map')}: {quoted(label)} {fault}. Give it one final name."
        )
    return name


def _sentiment(label: str, source: str) -> str:
    if label in _SENTIMENTS:
        return label
    try:
        stars = float(label)
    except ValueError:
        stars = math.nan
    if not 0 <= stars <= 5:
        raise ChronotextError(
            f"{source}: the label {quoted(label)} is not a rating from 0 to 5. "
            f"Correct it, or drop {option('stars')}."
        )
    if stars == 3:
        return "neutral"
    return "positive" if stars > 3 else "negative"
