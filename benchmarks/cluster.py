"""Training and prediction on `dask scheduler` and `dask worker` processes, all on loopback.

python benchmarks/cluster.py accuracy [SHARDS]   the cluster's model and predictions against local
python benchmarks/cluster.py scale [DOCUMENTS]   3,000,000 documents, four workers of 2 GB
python benchmarks/cluster.py speed [DOCUMENTS]   prediction by two workers against one
"""

import filecmp
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client
from harness import WORK, chronotext, print_table, run, score, split

DASK = sys.executable, "-m", "dask"
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
WORDS, LABELS, PARTS = 20, 12, 20


@contextmanager
def cluster(workers, memory="2GB"):
    """A client of a scheduler whose workers have one thread each."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        card = "--scheduler-file", f"{folder}/scheduler.json"

        def start(*command):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            environment = os.environ | {"POLARS_MAX_THREADS": "1"}
            process = subprocess.Popen(
                [*DASK, *command, *LOOPBACK, *card], env=environment, **quiet
            )
            stack.callback(process.wait)
            stack.callback(process.terminate)

        start("scheduler", "--port", "0")
        limits = "--nthreads", "1", "--memory-limit", memory, "--local-directory", folder
        start("worker", "--nworkers", str(workers), *limits)
        client = stack.enter_context(Client(scheduler_file=card[1], timeout=60))
        client.wait_for_workers(workers, timeout=120)
        yield client


def parts(count):
    folder = WORK / f"parts_{count}"
    if not (folder / f"{PARTS - 1}.parquet").exists():
        # In a process of its own: a child's peak memory starts from its parent's.
        run(sys.executable, __file__, "generate", folder, count)
    return folder


def generate(folder, count):
    import polars as pl
    import scale

    folder.mkdir(parents=True, exist_ok=True)
    scale.WORDS_PER_DOCUMENT = WORDS
    scale.generate(whole := folder.with_suffix(".csv"), count, LABELS)
    for number, part in enumerate(pl.read_csv(whole).iter_slices(-(-count // PARTS))):
        part.write_parquet(folder / f"{number}.parquet", row_group_size=20_000)
    whole.unlink()


def usage(client):
    """Of all workers together: CPU seconds and bytes sent. Then the highest peak of memory."""

    def own(dask_worker):
        import resource

        used = resource.getrusage(resource.RUSAGE_SELF)
        peak_mb = used.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
        return used.ru_utime + used.ru_stime, dask_worker.transfer_outgoing_bytes_total, peak_mb

    seconds, sent, peaks = zip(*client.run(own).values(), strict=True)
    return sum(seconds), sum(sent), max(peaks)


def train(address, data, model, shards):
    """The client's process. Prints what each stage of the work cost, each time that it ran."""
    from chronotext import Classifier
    from chronotext._distributed import shards as sharding
    from chronotext._utils.progress import Listener, listening

    class Meter(Listener):
        @contextmanager
        def task(self, description, total):
            before = usage(client)
            yield lambda _amount: None
            after = usage(client)
            stages.append((description, after[0] - before[0], after[1] - before[1]))

    if shards:
        sharding.SHARD_BYTES = Path(data).stat().st_size // shards
    stages = []
    with Client(address) as client, listening(Meter()):
        Classifier().fit(data, cluster=client).save(model)
    print(json.dumps(stages))


def accuracy(shards=0):
    rows = []
    with cluster(2, "4GB") as client:
        address = client.scheduler.address
        for name, metric in (("cve_cwe", "weighted_f1"), ("ep_abstracts", "micro_f1")):
            folder = split(name)
            data, new = folder / "train.csv", folder / "unlabelled.csv"
            chronotext("train", data, "-o", folder / "local.model")
            run(sys.executable, __file__, "train", address, data, folder / "cluster.model", shards)
            scores, forecasts = [], []
            for model in (folder / "local.model", folder / "cluster.model"):
                chronotext("predict", model, new, "-o", here := folder / "here.csv")
                scores.append(score(split(name), here)[metric])
                forecasts.append(chronotext("info", model, "--json").json["forecast"]["score"])
            there = folder / "there.csv"
            chronotext("predict", model, new, "-o", there, "--cluster", address)
            figures = (f"{figure:.4f}" for figure in (*scores, *forecasts))
            rows.append([f"`{name}`", *figures, filecmp.cmp(here, there, shallow=False)])
    columns = "local", "cluster", "local forecast", "cluster's forecast", "same predictions"
    print_table(["", *columns], rows)


def scale(count=3_000_000):
    data, model = parts(count), WORK / "cluster.model"
    with cluster(4) as client:
        workers = set(client.nthreads())
        trained = run(sys.executable, __file__, "train", client.scheduler.address, data, model, 0)
        seconds, sent, peak_mb = usage(client)
        lost = len(workers - set(client.nthreads()))
    info = chronotext("info", model, "--json").json
    facts = {
        "documents": f"{info['documents']:,}",
        "method": info["chosen"],
        "forecast": f"{info['forecast']['score']:.3f}",
        "seconds": f"{trained.seconds:.0f}",
        "workers' CPU seconds": f"{seconds:.0f}",
        "MB sent between workers": f"{sent / 1e6:,.0f}",
        "highest worker's peak MB": f"{peak_mb:.0f}",
        "workers lost": lost,
        "client's peak MB": f"{trained.peak_mb:.0f}",
        "client's CPU seconds": f"{trained.cpu_seconds:.0f}",
        "model MB": f"{model.stat().st_size / 1e6:.0f}",
    }
    print_table(["", ""], facts.items())
    last = {stage: (f"{cpu:.0f}", f"{sent / 1e6:,.0f}") for stage, cpu, sent in trained.json}
    print_table(
        ["stage, the last time", "CPU seconds", "MB sent"], [(k, *v) for k, v in last.items()]
    )


def speed(count=1_000_000):
    """The whole command, on a cluster that is already running and has predicted before."""
    data, few, model, output = parts(count), parts(20_000), WORK / "speed.model", WORK / "speed"
    chronotext("train", few, "-o", model, "--effort", "quick")
    seconds = []
    for workers in (1, 2):
        with cluster(workers) as client:
            for source in (few, data):
                shutil.rmtree(output, ignore_errors=True)
                where = "--cluster", client.scheduler.address
                predicted = chronotext("predict", model, source, "-o", output, *where)
        seconds.append(predicted.seconds)
    row = f"{count:,}", *(f"{each:.1f} s" for each in seconds), f"{seconds[0] / seconds[1]:.2f}"
    print_table(["documents", "one worker", "two workers", "times as fast"], [row])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["generate", folder, count]:
            generate(Path(folder), int(count))
        case ["train", address, data, model, shards]:
            train(address, data, model, int(shards))
        case ["accuracy" | "scale" | "speed" as name, *size]:
            globals()[name](*map(int, size))
        case _:
            sys.exit(__doc__)
