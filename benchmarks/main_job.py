"""Accuracy on the future, the forecast, speed and memory of `train` plus `predict`.

    python benchmarks/main_job.py [--corpora a,b] [--methods auto,plain] [--peers svm,fasttext]

Every figure is of whole processes. Run it with nothing else on the machine.
"""

import argparse

from harness import CORPORA, WORK, chronotext, peer, print_table, score, split


def main_job(name, *options):
    folder, model, predictions = split(name), WORK / "main.model", WORK / "main.csv"
    trained = chronotext("train", folder / "train.csv", "-o", model, "--json", *options)
    predicted = chronotext("predict", model, folder / "unlabelled.csv", "-o", predictions)
    return {
        **trained.json,
        "score": score(name, predictions)[trained.json["metric"]],
        "seconds": trained.seconds + predicted.seconds,
        "peak_mb": max(trained.peak_mb, predicted.peak_mb),
        "model_mb": model.stat().st_size / 1e6,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", default=",".join(CORPORA))
    parser.add_argument("--methods", default="auto,plain")
    parser.add_argument("--peers", default="svm,fasttext")
    options = parser.parse_args()
    corpora, methods, peers = ([*filter(None, v.split(","))] for v in vars(options).values())

    main_job("amazon_instruments")  # fills the compile cache
    rows = []
    for name in corpora:
        ours = {method: main_job(name, "--method", method) for method in methods}
        theirs = {which: peer(name, which) for which in peers}
        fastest = min((run.seconds for run in theirs.values()), default=None)
        for method, job in ours.items():
            low, high = job["forecast"]["low"], job["forecast"]["high"]
            outside = "" if low <= job["score"] <= high else ", missed"
            rows.append([
                name, f"`{method}`", f"{job['score']:.3f}",
                f"{job['forecast']['score']:.3f} ({low:.3f} to {high:.3f}){outside}",
                f"{job['seconds']:.1f}", f"{fastest / job['seconds']:.1f}" if fastest else "",
                f"{job['peak_mb']:.0f}", f"{job['model_mb']:.0f}",
            ])  # fmt: skip
        for which, run in theirs.items():
            value = run.json[job["metric"]]
            cost = f"{run.seconds:.1f}", "", f"{run.peak_mb:.0f}", ""
            rows.append([name, which, f"{value:.3f}", "", *cost])
    columns = "score", "forecast", "seconds", "times the faster peer", "peak MB", "model MB"
    print_table(["corpus", "method", *columns], rows)


if __name__ == "__main__":
    main()
