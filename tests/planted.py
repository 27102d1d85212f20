"""Small generated corpora whose right answers are known."""

import datetime
import random

import polars as pl

from chronotext._io.read import read
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig

FIRST_DAY = datetime.date(2020, 1, 1)


def stream(count=600, flipped=lambda progress: False, *, several=False, noise=0.1, seed=0):
    """Three topics with words of their own, three documents a day.

    Where `flipped` of the progress from 0 to 1 is true, topics a and b trade labels.
    """
    chance, rows = random.Random(seed), []
    for index in range(count):
        topics = chance.sample("abc", chance.choice([1, 2]) if several else 1)
        words = [f"{topic}word{chance.randrange(20)}" for topic in topics for _ in range(3)]
        words += [f"filler{chance.randrange(60)}" for _ in range(5)]
        chance.shuffle(words)
        if flipped(index / count):
            topics = [{"a": "b", "b": "a"}.get(topic, topic) for topic in topics]
        if chance.random() < noise:
            topics = [chance.choice("abc")]
        date = FIRST_DAY + datetime.timedelta(index // 3)
        rows.append((date, "|".join(topics), " ".join(words)))
    return pl.DataFrame(rows, schema=["date", "label", "text"], orient="row")


def set_up(table, **options):
    """The dataset of a table, and the context to fit it in."""
    config = TrainConfig.from_options(**options)
    dataset = config.make_dataset(read(table))
    return dataset, config.fit_context(dataset.labels.multi_label)


def backtester(table, method=None, **options):
    config = TrainConfig.from_options(**options)
    return Backtester(config.make_dataset(read(table)), config, method)


def overlapping(count, *, labels=6, seed=0):
    """Topics that are hard to tell apart: most of a text's words are common to all of them."""
    chance, rows = random.Random(seed), []
    names = [f"CWE-{20 + label}" for label in range(labels)]
    zipf = [1 / rank for rank in range(1, 401)]
    for index in range(count):
        [label] = chance.choices(range(labels), [1 / rank for rank in range(2, labels + 2)])
        words = [f"common{word}" for word in chance.choices(range(400), zipf, k=14)]
        for word in chance.choices(range(400), zipf, k=5):
            topic = label if chance.random() < 0.5 else chance.randrange(labels)
            words.append(f"topic{topic}x{word}")
        chance.shuffle(words)
        rows.append((FIRST_DAY + datetime.timedelta(index // 5), names[label], " ".join(words)))
    return pl.DataFrame(rows, schema=["date", "label", "text"], orient="row")
