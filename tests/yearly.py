"""Generated corpora by year, whose drift is known."""

import random

import polars as pl

import chronotext
from chronotext._model.config import TrainConfig

LABELS = "red", "green", "blue"


def stable(label, year, chance):
    return f"{LABELS[label]}{chance.randrange(20)}"


def gradual(label, year, chance):
    """A word stays in use for four years."""
    return f"{LABELS[label]}{5 * year + chance.randrange(20)}"


def swapped_in(*years):
    """In these years, each label uses the words of the next."""
    return lambda label, year, chance: stable((label + (year in years)) % 3, year, chance)


def table(word=stable, sizes=(150,) * 6, seed=0, telling=0.4):
    """Years from 2000, with ten words to a document, of which a share tell its label."""
    chance, rows = random.Random(seed), []
    for year, size in enumerate(sizes):
        for index in range(size):
            [label] = chance.choices(range(3), (5, 3, 2))
            words = [
                word(label, year, chance)
                if chance.random() < telling
                else f"w{chance.randrange(60)}"
                for _ in range(10)
            ]
            date = f"{2000 + year}-{1 + 12 * index // size:02}-{1 + index % 28:02}"
            rows.append((date, LABELS[label], " ".join(words)))
    return pl.DataFrame(rows, schema=["date", "label", "text"], orient="row")


def set_up(data, **plan):
    """Examples and a context."""
    config = TrainConfig.from_options(**{"period": "year", **plan})
    return config.make_dataset(chronotext.read(data)), config


def past_and_future(word, years=6, size=150, **options):
    data = table(word, (size,) * (years + 1), **options)
    return data[:-size], data[-size:]
