"""Generated documents for the neural methods and the embeddings: three topics, year by year."""

import random

import polars as pl
from planted import set_up

TOPICS = ("farm", "sea", "town")
MOVER = "crane"  # on the farm, until it goes to sea in the last year
# Networks that train in a fraction of a second.
SMALL = {"dimensions": 16, "hidden": 16, "embedding_epochs": 4, "epochs": 3, "learning_rate": 0.01}

_letters = random.Random(0)
WORDS = {
    topic: ["".join(_letters.choices("bdfghjklmnpqstvwxz", k=5)) for _ in range(15)]
    for topic in TOPICS
}


def table(per_year=150, years=3, several=False):
    chance, rows = random.Random(1), []
    for year in range(years):
        home = "sea" if year == years - 1 else "farm"
        for _ in range(per_year):
            topics = chance.sample(TOPICS, chance.randint(1, 2) if several else 1)
            pool = [word for topic in topics for word in WORDS[topic] + [MOVER] * (topic == home)]
            sentences = (chance.choices(pool, k=chance.randint(5, 12)) for _ in range(2))
            date = f"{2020 + year}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
            rows.append((date, "|".join(topics), ". ".join(map(" ".join, sentences))))
    return pl.DataFrame(rows, ["date", "label", "text"], orient="row")


def examples_and_context(**options):
    return set_up(table(**options), period="year")
