"""`drift` and `report` beside the peer `svm`: time, peak memory, and the size of the page.

python benchmarks/drift_speed.py [CORPUS]
"""

import sys

from harness import WORK, chronotext, corpus_file, peer, print_table, split


def main(name="cve_cwe"):
    WORK.mkdir(exist_ok=True)
    data, page = corpus_file(name), WORK / f"{name}.html"
    chronotext("compile")  # so that no run pays for it
    runs = {
        "svm": peer(split(name), "svm"),
        "drift": chronotext("drift", data),
        "report": chronotext("report", data, "-o", page),
    }
    rows = [
        (what, f"{r.seconds:.0f}", f"{r.seconds / runs['svm'].seconds:.2f}", f"{r.peak_mb:,.0f}")
        for what, r in runs.items()
    ]
    print_table((name, "seconds", "times svm", "peak MB"), rows)
    print(f"The page has {page.stat().st_size / 1e6:.2f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
