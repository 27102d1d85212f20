"""Trains one peer on a split, and writes its predictions as `chronotext predict` would.

python benchmarks/peer.py FOLDER PEER PREDICTIONS.csv
"""

import csv
import sys
import tempfile
from pathlib import Path

from harness import SHARED

sys.path.append(str(SHARED))
import peers
from yardstick import label_sets, read


def napkinxc(train, labels, test):
    """A probabilistic label tree on the `svm` peer's TF-IDF, with the `fasttext` peer's rule."""
    from napkinxc.models import PLT

    names, vectorizer = sorted(set().union(*labels)), peers.tfidf()
    numbered = [[names.index(name) for name in found] for found in labels]
    with tempfile.TemporaryDirectory() as folder:
        model = PLT(folder, seed=0)
        model.fit(vectorizer.fit_transform(train), numbered)
        ranked = model.predict_proba(vectorizer.transform(test), top_k=4)
    return [
        {names[label] for rank, (label, chance) in enumerate(row) if not rank or chance > 0.3}
        for row in ranked
    ]


def main(folder, name, output):
    train, test = read(f"{folder}/train.csv"), read(f"{folder}/unlabelled.csv")
    method = napkinxc if name == "napkinxc" else getattr(peers, name)
    predicted = method(peers.texts_of(train), label_sets(train, "label"), peers.texts_of(test))
    with Path(output).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["predicted"], *(["|".join(each)] for each in predicted)])


if __name__ == "__main__":
    main(*sys.argv[1:])
