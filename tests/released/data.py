"""Generated tickets. What is pinned was made from these: add tables, but change none."""

import datetime
import random

import polars as pl

TOPICS = {
    "hardware": ["laptop", "printers", "cracked", "écran", "硬件"],
    "accounts": ["password", "login", "locked", "contraseña", "пароль"],
    "billing": ["invoice", "refunds", "charged", "gebühr", "发票"],
    "network": ["wifi", "routers", "dropping", "réseau", "किताब"],
}
LABELS = [*TOPICS, "finance", "security"]
FILLER = (  # noqa: SIM905
    "the my our has not worked since monday tuesday friday hello team please help thanks urgent "
    "something is wrong with could you look at nobody here can use it we need again today"
).split()
MEANINGS = {f"{label[0]}{number}q": label for label in TOPICS for number in range(400)}
NOVEL = ["phishing", "malware", "breach", "firewall", "exploit"]

TEXTS = [
    "My laptop is cracked, and the printers have not worked since Monday.",
    "Hello team, the token is locked: please help with my password!",
    "Die GEBÜHR für 发票 ist falsch 😀 ｉｎｖｏｉｃｅ",
    "Réseau, किताब, пароль; @someone https://example.org/a #wifi",
    "invoice refunds wifi routers chat",
    "h7q b3q h399q billing2023 phishing",
    "zzzzqqq",
    "",
]
TEAMS = ["team n", "team a", "Team  B", "team h|team n", "", "unheard of", "team b", "team h"]


def tickets(count=480, first_year=2019, years=4, seed=0, late=lambda year: year >= 2021):
    """When it is `late`, "fax" gives way to "chat", and "token" moves to accounts."""
    chance, rows = random.Random(seed), []
    for index in range(count):
        date = datetime.date(first_year, 1, 1) + datetime.timedelta(index * years * 365 // count)
        is_late = late(date.year)
        [label] = chance.choices(list(TOPICS), (2, 3, 2, 3) if is_late else (4, 3, 2, 1))
        words = chance.choices(FILLER, k=14) + chance.choices(TOPICS[label], k=2)
        words += chance.choices(TOPICS[chance.choice(list(TOPICS))], k=1)
        words += ["token"] * 2 * (label == ("accounts" if is_late else "hardware"))
        words += ["chat" if is_late else "fax"] * (chance.random() < 0.6)
        words += [f"{label}{date.year}"] * (chance.random() < 0.3)
        words += [chance.choice(["@ann", "@bob", "#help", "https://example.org/b"])]
        chance.shuffle(words)
        if chance.random() < 0.08:
            label = chance.choice(list(TOPICS))
        rows.append((date, label, f"{' '.join(words[:9])}. {' '.join(words[9:]).capitalize()}."))
    return pl.DataFrame(rows, schema=["date", "label", "text"], orient="row")


def newer(count=240):
    """The year after, in which a new label brings a new topic."""
    table, chance = tickets(count, 2023, years=1, seed=1), random.Random(1)
    rows = [
        (date, "security", " ".join(chance.choices(NOVEL, k=6) + chance.choices(FILLER, k=4)))
        if index % 4 == 0
        else (date, label, text)
        for index, (date, label, text) in enumerate(table.rows())
    ]
    return pl.DataFrame(rows, schema=table.schema, orient="row")


def several(count=480):
    """A third of the documents have two labels."""
    first, second = tickets(count), tickets(count, seed=2)
    rows = [
        (date, "|".join(sorted({label, other})), f"{text} {more}")
        if index % 3 == 0
        else (date, label, text)
        for index, ((date, label, text), (_, other, more)) in enumerate(
            zip(first.rows(), second.rows(), strict=True)
        )
    ]
    return pl.DataFrame(rows, schema=first.schema, orient="row")


def with_teams():
    """The column `team` tells the label better than the text does."""
    return tickets().with_columns(team="team " + pl.col("label").str.head(1))


def with_rare_words():
    """Words that seldom recur, so that only the encoder knows them."""
    table, chance = tickets(), random.Random(3)
    texts = [f"hello {label[0]}{chance.randrange(400)}q" for label in table["label"]]
    return table.with_columns(text=pl.Series(texts))


def with_passing_words(count=1600, first_year=2019, years=4):
    """Half of the documents have only their year's word, which the others can teach."""
    table, chance = tickets(count, first_year, years), random.Random(4)
    texts = [
        f"{label}{date.year} {chance.choice(TOPICS[label]) if chance.random() < 0.5 else 'hello'}"
        for date, label, _ in table.rows()
    ]
    return table.with_columns(text=pl.Series(texts))


def converging():
    """Billing takes on the network's words year by year, and the last year has a new label."""
    table, chance = tickets(900, 2015, years=8), random.Random(7)
    texts = [
        " ".join([text, *chance.choices(TOPICS["network"], k=date.year - 2015)])
        if label == "billing"
        else text
        for date, label, text in table.rows()
    ]
    return table.with_columns(text=pl.Series(texts)).vstack(newer(120))


def changing_meaning():
    """The word "token" stands among the words of hardware, and later among those of accounts."""
    table, chance = tickets(800), random.Random(8)
    texts = [
        " ".join(["token", *chance.choices(TOPICS[label], k=6)]) if "token" in text else text
        for _, label, text in table.rows()
    ]
    return table.with_columns(text=pl.Series(texts))


def with_stars():
    stars = {"hardware": 1, "accounts": 3, "billing": 4, "network": 5}
    return tickets().with_columns(pl.col("label").replace_strict(stars))
