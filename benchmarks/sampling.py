"""What `auto` loses by comparing its candidates on a sample, as it does on a huge corpus.

python benchmarks/sampling.py [CORPUS]
"""

import sys
import warnings
from unittest.mock import patch

from harness import print_table, split

import chronotext


def measure(past, future, share):
    with patch("chronotext._methods.auto._MAX_SEARCH_DOCUMENTS", share * len(past)):
        model = chronotext.Classifier().fit(past)
    return f"{share:.0%}", model.info().chosen, f"{model.score(future):.4f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = split(sys.argv[1] if sys.argv[1:] else "imdb_reviews")
    past, future = (chronotext.read(folder / f"{part}.csv") for part in ("train", "test"))
    rows = [measure(past, future, share) for share in (1, 0.25, 0.05)]
    print_table(["sample", "chosen", "score on the future"], rows)
