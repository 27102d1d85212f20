"""Generated documents with many labels, such as "f3/g1/s4": a field, a group and a subject."""

import datetime
import random

import polars as pl


def subjects(count=1500, fields=6, *, several=False, seed=0):
    """Each field has 4 groups of 5 subjects. All have words of their own, and share others."""
    chance, rows = random.Random(seed), []
    for index in range(count):
        labels, words = [], [f"filler{chance.randrange(50)}" for _ in range(4)]
        for _ in range(chance.choice([1, 2]) if several else 1):
            field, group, subject = (chance.randrange(size) for size in (fields, 4, 5))
            labels.append(f"f{field}/g{group}/s{subject}")
            words += [f"f{field}x{chance.randrange(6)}" for _ in range(2)]
            for _ in range(2):
                told = group if chance.random() < 0.85 else chance.randrange(4)
                words.append(f"f{field}g{told}x{chance.randrange(3)}")
                told = subject if chance.random() < 0.7 else chance.randrange(5)
                words.append(f"f{field}g{group}s{told}x{chance.randrange(2)}")
        chance.shuffle(words)
        date = datetime.date(2020, 1, 1) + datetime.timedelta(index // 5)
        rows.append((date, "|".join(dict.fromkeys(labels)), " ".join(words)))
    return pl.DataFrame(rows, schema=["date", "label", "text"], orient="row")
