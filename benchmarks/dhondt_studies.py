"""The studies of D'hondt et al. (2014) on `ep_abstracts`, 1981 to 2004 by year.

Prints what each one advises and how long it took (the target is 5 minutes), and draws the plots
of docs/dhondt.md. Needs Matplotlib. `--redraw` uses the results of the last run.
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from harness import WORK, chronotext, corpus_file, print_table

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
YEARS = "--period year --since 1981 --until 2004 --set features=lemmas"
STUDIES = {
    "ageing": "backtest --study ageing",
    "window": "backtest --study window",
    "profiles": "profiles --of H04 --of A61 --at 1981,1991,2001",
}
SHOWN_MODELS = "1981", "1984", "1988", "1992", "1996", "2000"  # as in the paper's Figure 7
ORDERS = {"Recent2Old": "#0072b2", "Old2Recent": "#d55e00"}


def run_studies():
    WORK.mkdir(exist_ok=True)
    rows = []
    for name, study in STUDIES.items():
        command, *options = f"{study} {YEARS} --json".split()
        done = chronotext(command, corpus_file("ep_abstracts"), *options)
        (WORK / f"dhondt-{name}.json").write_text(done.output)
        print(*done.json["advice"], "", sep="\n")
        rows.append((name, *(f"{x:,.0f}" for x in (done.seconds, done.cpu_seconds, done.peak_mb))))
    print_table(("study", "seconds", "CPU seconds", "peak MB"), rows)


def draw_ageing(study, left, right):
    def line(rows, **style):
        left.plot([int(r["test_period"]) for r in rows], [r["micro_f1"] for r in rows], **style)

    by_period = [row for row in study["rows"] if row["model"] == "period"]
    for place, year in enumerate(SHOWN_MODELS):
        own = [row for row in by_period if row["train_first"] == year]
        line(own, label=year, color=plt.cm.viridis(place / len(SHOWN_MODELS)), linewidth=1)
    line([row for row in study["rows"] if row["model"] == "static"], label="static", color="black")
    left.set(xlabel="test year", ylabel="micro F1", title="Models of one year")
    left.legend(ncols=4, loc="lower left", columnspacing=0.8, handlelength=1.2)
    left.margins(y=0.15)

    ages = [age["age"] for age in study["ages"]]
    band(right, ages, [age["over_static"] for age in study["ages"]], "micro F1", "#0072b2")
    for score, name in (("macro_f1", "macro F1"), ("small_f1", "small labels")):
        leads = [age["leads"][score] for age in study["ages"]]
        right.plot(ages, leads, label=name, color="#d55e00" if score == "macro_f1" else "#009e73")
    right.set(xlabel="age of the model, years", title="Mean lead on the static model")
    right.legend()


def draw_window(study, left, right):
    for axes, score, name in ((left, "micro_f1", "Micro F1"), (right, "macro_f1", "Macro F1")):
        for order, colour in ORDERS.items():
            rows = [r for r in study["rows"] if (r["order"], r["features"]) == (order, "lemmas")]
            years = [row["periods"] for row in rows]
            axes.plot(years, [row[score] for row in rows], label=order, color=colour)
        axes.axvline(study["enough_periods"][score], color="grey", linestyle=":", label="enough")
        axes.set(xlabel="years of training data", title=f"{name} on 2004")
        axes.legend(loc="lower right")


def draw_phrases(study, left, right):
    for order, colour in ORDERS.items():
        gains = study["phrases"][order]
        years = [gain["periods"] for gain in gains]
        band(left, years, [gain["micro"] for gain in gains], order, colour)
        right.plot(years, [gain["macro"] for gain in gains], color=colour)
        clear = [(gain["periods"], gain["macro"]) for gain in gains if gain["macro_p"] < 0.05]
        right.plot([x for x, _ in clear], [y for _, y in clear], ".", color=colour)
    right.axhline(0, color="black", linewidth=0.6)
    left.set(xlabel="years of training data", title="What skip-grams add to micro F1")
    right.set(xlabel="years of training data", title="To macro F1 (dots: p < 0.05)")
    left.legend(loc="lower right")


def band(axes, places, gaps, label, colour):
    """A line of differences, with their 95 % intervals."""
    axes.plot(places, [gap["size"] for gap in gaps], label=label, color=colour)
    low, high = ([gap["size"] + side * gap["margin"] for gap in gaps] for side in (-1, 1))
    axes.fill_between(places, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.axhline(0, color="black", linewidth=0.6)


def draw():
    plt.rcParams.update({"font.size": 9, "legend.frameon": False, "legend.fontsize": 8})
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    plots = ("ageing", "ageing", draw_ageing), ("window", "window", draw_window)
    for name, study, painter in (*plots, ("phrases", "window", draw_phrases)):
        figure, panels = plt.subplots(1, 2, figsize=(8, 2.9), layout="constrained")
        painter(json.loads((WORK / f"dhondt-{study}.json").read_text()), *panels)
        figure.savefig(IMAGES / f"dhondt-{name}.png", dpi=100)


if __name__ == "__main__":
    if "--redraw" not in sys.argv:
        run_studies()
    draw()
