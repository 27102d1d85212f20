"""What exports call their columns. In each list, an earlier line is a surer sign."""

import re
import unicodedata
from functools import lru_cache

Names = tuple[frozenset[str], ...]


def _ranked(*lines: str) -> Names:
    return tuple(frozenset(line.split()) for line in lines)


TEXT = _ranked(
    "text texte texto testo tekst 文本 текст",
    "body content contents description abstract message review comment tweet narrative document"
    " article post sentence complaint feedback question utterance transcript selftext fulltext"
    " beschreibung inhalt nachricht contenu commentaire descripcion descricao descrizione mensaje"
    " comentario 内容 评论 正文 本文",
    "comments notes note details doc msg txt desc",
)
TITLE = _ranked("title subject headline summary titel betreff titre titulo asunto 标题")
LABEL = _ranked(
    "label labels 标签",
    "category categories class classes classification target kategorie klasse categorie categoria"
    " etiqueta etiquette 类别 分类 категория",
    "topic topics tag tags intent sentiment genre genres ipc y",
    "type issuetype queue component components department team rating stars cpc cwe",
)
PATENT_CODES = _ranked("ipc ipcr", "cpc")
DATE = _ranked(
    "date datum fecha 日期 日付 дата",
    "created creation opened submitted received published publication posted filed filing sent"
    " reported timestamp datetime erstellt",
    "time day data when 时间",
    "week month quarter period",
    "year jahr annee ano anno 年",
)
ID = _ranked("id key index uuid guid number no nr url link count length name author user")
# A later event is no document's date, however well it is named.
LATER = _ranked("updated modified closed resolved due edited changed last viewed birth")


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """
    >>> name_words("fields.createdAt"), words_of(" Catégorie ")
    (('fields', 'created', 'at'), ('categorie',))
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    return tuple(re.findall(r"[^\W_]+", bare.casefold()))


def rank(name: str, names: Names) -> int | None:
    """How surely `name` is one of `names`: 0 is surest, and None is not at all."""
    words = name_words(name)
    own = name_words(name.rpartition(".")[2])
    for place, known in enumerate(names):
        if "".join(words) in known or "".join(own) in known:
            return 2 * place
    for place, known in enumerate(names):
        # As in "Review Text" or "created_at": a little less sure than any usual name alone.
        if len(words) <= 4 and any(word in known and len(word) > 1 for word in words):
            return 2 * place + 3
    return None


def is_known(cell: str) -> bool:
    """Whether `cell` is more likely a column's name than a value or a title."""
    words = name_words(cell)
    return (
        len(words) <= 3
        and not any(word.isdigit() for word in words)
        and any(rank(cell, names) is not None for names in (TEXT, TITLE, LABEL, DATE, ID))
    )
