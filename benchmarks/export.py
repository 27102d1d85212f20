"""How an exported default model agrees with `predict`, its size, and the cost of its first text.

python benchmarks/export.py [CORPUS ...]
"""

import runpy
import sys

import polars as pl
from harness import chronotext, print_table, run, split

CORPORA = "cve_cwe", "douban_movies", "titanium_jira", "tweet_topic"
TEXTS, ROUTING = 2000, ("--min-precision", 0.8)
FIRST_TEXT = "import runpy, sys; runpy.run_path(sys.argv[1])['predict']('some text')"


def measure(name):
    folder = split(name)
    model, sample, row = folder / "export.model", folder / "sample.csv", folder / "row.csv"
    program, predicted = folder / "exported/predict.py", folder / "sample.parquet"
    chronotext("train", folder / "train.csv", "-o", model)
    size = chronotext("export", model, "-o", program.parent, *ROUTING, "--json").json["bytes"]
    texts = pl.read_csv(folder / "unlabelled.csv", infer_schema=False).drop_nulls("text")
    texts = texts.select("text").sample(min(TEXTS, len(texts)), seed=0)
    texts.write_csv(sample)
    texts.head(1).write_csv(row)
    chronotext("predict", model, sample, "-o", predicted, *ROUTING)
    ours = pl.read_parquet(predicted)
    found = pl.DataFrame([*map(runpy.run_path(program)["predict"], ours["text"])])
    theirs = min(run(sys.executable, "-c", FIRST_TEXT, program).cpu_seconds for _ in range(3))
    whole = min(chronotext("predict", model, row, *ROUTING).cpu_seconds for _ in range(3))
    return [
        f"`{name}`",
        *(f"{(found[key] == ours[key]).mean():.2%}" for key in ("predicted", "needs_review")),
        f"{(found['confidence'] - ours['confidence']).abs().max():.4f}",
        f"{size / 1e6:.1f}",
        f"{theirs:.2f}, {whole:.2f}",
    ]


if __name__ == "__main__":
    columns = "corpus", "same labels", "same routing", "largest gap in confidence", "MB"
    print_table([*columns, "seconds: exported, `predict`"], map(measure, sys.argv[1:] or CORPORA))
