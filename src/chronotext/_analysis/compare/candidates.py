"""Which methods are compared, each with the settings that are meant for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from chronotext._features.embeddings import EMBEDDING_KINDS
from chronotext._methods.base import Method
from chronotext._methods.plain import Plain
from chronotext._methods.registry import make_method, method_class
from chronotext._methods.wrappers.encoder import WithEncoder
from chronotext._utils.errors import ChronotextError

TABLE_4 = ("lr", "cnn", "bilstm", "feda", "dann", "han", "rcnn", "ntam")
TABLE_5 = ("rcnn", "ntam")
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Candidate:
    name: str
    method: Method
    embedding: str | None = None  # set where embeddings are compared

    @property
    def title(self) -> str:
        return title_of(self.name, self.embedding)


def title_of(method: str, embedding: str | None) -> str:
    return f"{method}+{embedding}" if embedding else method


def line_up(
    methods: Names, embeddings: Names, settings: Mapping[str, object], encoder: str | None = None
) -> list[Candidate]:
    """A setting goes to every method that has it, or as `ntam.epochs` to that one alone.

    Each method that can use the `encoder` runs both without it and with it.
    """
    kinds = list(EMBEDDING_KINDS) if embeddings == "all" else _listed(embeddings, "--embeddings")
    if unknown := [kind for kind in kinds if kind not in EMBEDDING_KINDS]:
        raise ChronotextError(
            f'--embeddings: "{unknown[0]}" is unknown. '
            f"Pass all, or some of {', '.join(EMBEDDING_KINDS)}."
        )
    names = _listed(methods, "--methods") or list(TABLE_5 if kinds else TABLE_4)
    for key in settings:
        if not any(_field(name, key) for name in names):
            raise ChronotextError(
                f'--set: "{key}" is a setting of none of {", ".join(names)}. Correct or drop it.'
            )
    if kinds and not any(_field(name, "embedding") for name in names):
        raise ChronotextError(
            f"--embeddings: none of {', '.join(names)} takes them. Add {' or '.join(TABLE_5)}."
        )
    entrants = []
    for name in names:
        keys = sorted(settings, key=lambda key: "." in key)  # a method's own setting wins
        own = {field: settings[key] for key in keys if (field := _field(name, key))}
        if kinds and _field(name, "embedding"):
            entrants += [
                Candidate(name, make_method(name, own | {"embedding": k}), k) for k in kinds
            ]
        else:
            entrants.append(Candidate(name, make_method(name, own)))
    if encoder is None:
        return entrants
    # With none that can, the first says why not.
    able = [each for each in entrants if isinstance(each.method, Plain)] or entrants[:1]
    return entrants + [
        Candidate(f"{each.name}+encoder", WithEncoder(each.method, encoder)) for each in able
    ]


def _listed(names: Names, flag: str) -> list[str]:
    items = names.split(",") if isinstance(names, str) else names or []
    listed = list(dict.fromkeys(filter(None, (item.strip() for item in items))))
    if names is not None and not listed:
        raise ChronotextError(f"{flag}: names nothing. List some with commas, or drop it.")
    return listed


def _field(method: str, key: str) -> str | None:
    """The setting of `method` that `key` means, if any."""
    owner, _, field = key.lower().replace("-", "_").rpartition(".")
    known = field in (each.name for each in fields(method_class(method)))
    return field if known and owner in ("", method) else None
