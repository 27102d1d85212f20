"""How many swapped labels `audit` and cleanlab put at the top, and what `audit` makes of a rename.

    python benchmarks/audit.py [CORPUS ...] [--documents 8000] [--seeds 3] [--noise uniform]

Five per cent of the labels are swapped, and the top of a list is as many rows as were swapped.
cleanlab ranks by its default score, from five-fold logistic regression on TF-IDF with
scikit-learn's default C of 1, and with 10.
"""

import argparse
import time
import warnings

import numpy as np
import polars as pl
from cleanlab.rank import get_label_quality_scores
from harness import corpus_file, print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

import chronotext

CORPORA = (
    "tweet_topic",
    "politician_tweets",
    "imdb_reviews",
    "yelp_phoenix",
    "amazon_instruments",
    "econ_news",
    "douban_movies",
)
SWAPPED_SHARE = 0.05
COSTS = 1, 10


def sample(name, documents, seed):
    table = pl.read_csv(corpus_file(name), infer_schema=False).select("date", "label", "text")
    table = table.drop_nulls().filter(pl.col("text").str.contains(r"\w"))
    return table.sample(min(documents, len(table)), seed=seed).sort("date", maintain_order=True)


def swap_labels(table, noise, seed):
    """Give random rows another label: any other alike, or that of a random other row."""
    random, labels = np.random.default_rng(seed), table["label"].to_numpy().copy()
    pool = np.unique(labels) if noise == "uniform" else labels.copy()
    swapped = random.choice(len(labels), round(SWAPPED_SHARE * len(labels)), replace=False)
    for row in swapped:
        labels[row] = random.choice(pool[pool != labels[row]])
    return table.with_columns(label=pl.Series(labels.tolist())), swapped


def cleanlab_rankings(table, seed):
    is_chinese = table["text"].str.contains(r"\p{Han}").mean() > 0.5
    analyzer = "char" if is_chinese else "word"
    tfidf = TfidfVectorizer(analyzer=analyzer, ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    features = tfidf.fit_transform(table["text"])
    labels = np.unique(table["label"].to_numpy(), return_inverse=True)[1]
    folds = KFold(5, shuffle=True, random_state=seed)
    for cost in COSTS:
        model = LogisticRegression(C=cost, max_iter=1000)
        probabilities = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
        yield np.argsort(get_label_quality_scores(labels, probabilities))


def swap_row(name, options):
    hits, total, seconds = np.zeros(1 + len(COSTS), int), 0, 0
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        table, swapped = swap_labels(sample(name, options.documents, seed), options.noise, seed)
        start = time.process_time()
        suspects = chronotext.audit(table, len(swapped)).suspects
        seconds += (time.process_time() - start) / options.seeds
        rankings = [[each.row - 1 for each in suspects], *cleanlab_rankings(table, seed)]
        hits += [np.isin(ranking[: len(swapped)], swapped).sum() for ranking in rankings]
        total += len(swapped)
    ours, *theirs = hits
    peers = [f"{count} ({ours / count - 1:+.0%})" for count in theirs]
    return name, f"{len(table):,}", total, ours, *peers, f"{seconds:.0f}"


def rename_row(name, options):
    """Rename the second commonest label from the middle date on."""
    table = sample(name, options.documents, options.first_seed)
    labels, date = pl.col("label").str.split("|"), table["date"][len(table) // 2]
    old = table.select(labels.explode())["label"].value_counts(sort=True)["label"][1]
    is_later = pl.col("date") >= date
    earlier = table.select(labels.list.contains(old) & ~is_later).to_series().arg_true().to_numpy()
    new_labels = labels.list.eval(pl.element().replace(old, "new")).list.join("|")
    renamed = table.with_columns(label=pl.when(is_later).then(new_labels).otherwise("label"))
    result = chronotext.audit(renamed, len(table), reason="outdated")
    found = np.isin([each.row - 1 for each in result.suspects], earlier)
    dates = ", ".join(str(change.date) for change in result.changes if change.old == old)
    return name, old, date, dates, len(earlier), found.sum(), (~found).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA)
    parser.add_argument("--documents", type=int, default=8000, help="sampled from each corpus")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise", choices=["uniform", "frequency"], default="uniform")
    parser.add_argument("--part", choices=["swaps", "rename", "both"], default="both")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part != "rename":
        peers = [f"cleanlab, C = {cost} (audit's gain)" for cost in COSTS]
        columns = "corpus", "documents", "swapped", "audit", *peers, "audit's CPU s"
        print_table(columns, [swap_row(name, options) for name in options.corpora])
    if options.part != "swaps":
        columns = "corpus", "label", "renamed on", "found on", "earlier rows", "outdated", "others"
        print_table(columns, [rename_row(name, options) for name in options.corpora])


if __name__ == "__main__":
    main()
