"""Which methods are compared, each with the settings that are meant for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from chronotext._features.embeddings import EMBEDDING_KINDS
from chronotext._methods.base import Method
from chronotext._methods.plain import Plain
from chronotext._methods.registry import make_method, method_class
from chronotext._methods.wrappers.encoder import WithEncoder
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option

# The methods of Huang and Paul (2019), Tables 4 and 5.
DEFAULT_METHODS = ("lr", "cnn", "bilstm", "feda", "dann", "han", "rcnn", "ntam")
DEFAULT_EMBEDDING_METHODS = ("rcnn", "ntam")

# Names in a list, or in one string with commas between them.
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Candidate:
    """A method in a comparison, under the name that the user gave it."""

    name: str
    method: Method
    embedding: str | None = None  # set where embeddings are compared

    @property
    def title(self) -> str:
        return title_of(self.name, self.embedding)


def title_of(method: str, embedding: str | None) -> str:
    """Return the name of a comparison's row."""
    return f"{method}+{embedding}" if embedding else method


def make_candidates(
    methods: Names,
    embeddings: Names = None,
    settings: Mapping[str, object] | None = None,
    encoder: str | None = None,
) -> list[Candidate]:
    """Build the methods to compare. A slip is refused before any data is read.

    A setting goes to every method that has it, or as `ntam.epochs` to that one alone. Each method
    that can use the `encoder` runs both without it and with it.
    """
    settings, kinds = settings or {}, _embedding_kinds(embeddings)
    names = split_names(methods, "methods")
    names = names or list(DEFAULT_EMBEDDING_METHODS if kinds else DEFAULT_METHODS)
    for key in settings:
        if not any(_setting_of(name, key) for name in names):
            raise ChronotextError(
                f'{option("settings")}: "{key}" is a setting of none of {", ".join(names)}. '
                "Correct or drop it."
            )
    if kinds and not any(_setting_of(name, "embedding") for name in names):
        raise ChronotextError(
            f"{option('embeddings')}: none of {', '.join(names)} takes them. "
            f"Add {' or '.join(DEFAULT_EMBEDDING_METHODS)}."
        )
    # A setting that names its method comes last, and so wins.
    keys = sorted(settings, key=lambda key: "." in key)
    candidates = []
    for name in names:
        values = {field: settings[key] for key in keys if (field := _setting_of(name, key))}
        if kinds and _setting_of(name, "embedding"):
            for kind in kinds:
                method = make_method(name, values | {"embedding": kind})
                candidates.append(Candidate(name, method, kind))
        else:
            candidates.append(Candidate(name, make_method(name, values)))
    if encoder is None:
        return candidates
    # If none can use an encoder, wrapping the first raises the error that says why.
    bases = [each for each in candidates if isinstance(each.method, Plain)] or candidates[:1]
    return candidates + [
        Candidate(f"{base.name}+encoder", WithEncoder(base.method, encoder)) for base in bases
    ]


def split_names(names: Names, keyword: str) -> list[str]:
    """Return the distinct names that the option `keyword` lists."""
    items = names.split(",") if isinstance(names, str) else names or []
    distinct = list(dict.fromkeys(filter(None, (item.strip() for item in items))))
    if names is not None and not distinct:
        raise ChronotextError(
            f"{option(keyword)}: names nothing. List some with commas, or drop it."
        )
    return distinct


def _embedding_kinds(embeddings: Names) -> list[str]:
    if embeddings == "all":
        return list(EMBEDDING_KINDS)
    kinds = split_names(embeddings, "embeddings")
    if unknown := [kind for kind in kinds if kind not in EMBEDDING_KINDS]:
        raise ChronotextError(
            f'{option("embeddings")}: "{unknown[0]}" is unknown. '
            f"Pass all, or some of {', '.join(EMBEDDING_KINDS)}."
        )
    return kinds


def _setting_of(method: str, key: str) -> str | None:
    """Return the setting of `method` that `key` means, if any."""
    prefix, _, name = key.lower().replace("-", "_").rpartition(".")
    is_known = name in (field.name for field in fields(method_class(method)))
    return name if is_known and prefix in ("", method) else None
