"""Reading a million rows of CSV beside Polars alone, and the cost of refusing what is too large.

python benchmarks/reading.py
"""

import sys

from harness import WORK, print_table, run, split

WRITE = """
import gzip, os, sys
import polars as pl, xlsxwriter
os.chdir(sys.argv[2])
rows = pl.read_csv(sys.argv[1], infer_schema=False).sample(10**6, with_replacement=True, seed=0)
rows.with_columns(pl.col("text").str.head(200)).with_row_index("id").write_csv("million.csv")
text = "word " * 20_000
pl.select(text=pl.repeat(text, 30_000, dtype=pl.Categorical)).write_parquet("repeated.parquet")
with xlsxwriter.Workbook("repeated.xlsx") as book:
    book.add_worksheet().write_column(0, 0, ["text", *[text[:30_000]] * 100_000])
with open("repeated.csv.gz", "wb") as file:
    file.write(gzip.compress(b"a,some words\\n" * 100_000) * 2_000)
with open("long.csv", "w") as file:
    file.write("label,text\\na," + text * 1_000)
"""
READ = "import sys, chronotext; chronotext.read(sys.argv[1])"
READ_WITH_POLARS = "import sys, polars; polars.read_csv(sys.argv[1], try_parse_dates=True)"
REFUSE = """
import sys, chronotext
try:
    chronotext.read(sys.argv[1])
except chronotext.ChronotextError as error:
    sys.exit(0 if "max_" in str(error) else error)
sys.exit("It was not refused.")
"""


def best_of_three(script, name):
    runs = [run(sys.executable, "-c", script, WORK / name) for _ in range(3)]
    return min(runs, key=lambda each: each.cpu_seconds)


def main():
    # In a process of its own, since a child's peak memory starts at its parent's.
    run(sys.executable, "-c", WRITE, split("cve_cwe") / "train.csv", WORK)
    peer = best_of_three(READ_WITH_POLARS, "million.csv")
    runs = {"Polars, million.csv": peer, "reading million.csv": best_of_three(READ, "million.csv")}
    for name in ("repeated.parquet", "repeated.xlsx", "repeated.csv.gz", "long.csv"):
        runs[f"refusing {name}"] = best_of_three(REFUSE, name)
    rows = []
    for name, each in runs.items():
        ratio = each.cpu_seconds / peer.cpu_seconds
        rows.append([name, f"{each.cpu_seconds:.2f}", f"{ratio:.1f}", f"{each.peak_mb:.0f}"])
    print_table(["", "CPU seconds", "times Polars", "peak MB"], rows)


if __name__ == "__main__":
    main()
