"""`winnow` with and without skip-grams, beside other methods, on the fixed split of `ep_abstracts`.

dhondt_scores.py [WORD ...]    only the rows whose options hold one of the words
"""

import sys

from harness import WORK, chronotext, print_table, score, split

CORPUS = "ep_abstracts"
RUNS = (
    "--method winnow",
    "--method winnow --set features=words+skips",
    "--method winnow --set features=lemmas",
    "--method winnow --set features=lemmas+skipgrams",
    "--method auto",
    "--method bayes --set features=lemmas",
    "--method window --set base=winnow --set base.features=lemmas",
    "--method decay --set base=winnow --set base.features=lemmas",
    "--method ensemble --set base=winnow --set base.features=lemmas",
)


def row(options):
    folder, model, predictions = split(CORPUS), WORK / "dhondt.model", WORK / "dhondt.csv"
    trained = chronotext("train", folder / "train.csv", "-o", model, "--json", *options.split())
    chronotext("predict", model, folder / "unlabelled.csv", "-o", predictions)
    scores = score(split(CORPUS), predictions)
    found = f"{scores['micro_f1']:.3f}", f"{scores['macro_f1']:.3f}"
    print(options, *found, file=sys.stderr, flush=True)
    return f"`{options}`", *found, trained.json["chosen"]


if __name__ == "__main__":
    wanted = [run for run in RUNS if any(word in run for word in sys.argv[1:] or [""])]
    print_table(("options", "micro F1", "macro F1", "fitted"), [*map(row, wanted)])
