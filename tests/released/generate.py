"""Pins a release. With that release installed, and from the folder `tests`:

    python -m released.generate

NEVER REGENERATE OVER THE PINNED FILES: ONLY ADD TO THEM. They stand for the files and scripts
that users have, so when a test fails, mend the code. This script skips each model that is saved
already, and keeps every line of shapes.txt. A new model needs a new name.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from released import data, shapes
from released.models import NETWORKS, SAVED, answers, open_model

import chronotext

ENCODER = Path("/tmp/encoder")  # A model holds this path, so it must tell nothing of the machine.
TINY = (
    "--period 2y --set dimensions=6 --set hidden=6 --set words=120 --set tokens=24 --set epochs=6 "
    "--set embedding_epochs=3 --set learning_rate=0.02 --set batch_size=32 --set bfloat16=false"
)
BLOCKS = "words", "pairs", "stems", "lead", "chars", "skips", "bytes4", "bytes6"

# name: the table, and the flags of `train`
TRAINED = {
    **{
        method: (data.tickets, f"--method {method} --period year")
        for method in ("auto", "plain", "winnow", "bayes", "ensemble")
    },
    "layered": (data.tickets, "--method layered --set features=words,stems*0.5"),
    "window": (data.tickets, "--method window --set base.features=words"),
    "decay": (data.tickets, "--method decay --set base=winnow --set half_life=2y"),
    "lr": (data.tickets, "--method lr --set terms=300"),
    "lr-placeholders": (data.tickets, "--method lr --set terms=300 --set placeholders=true"),
    "feda": (data.tickets, "--method feda --set terms=300"),
    **{method: (data.tickets, f"--method {method} {TINY}") for method in NETWORKS},
    "dann": (data.tickets, f"--method dann {TINY} --set epochs=20 --set patience=none"),
    "several": (data.several, "--method layered --set features=words"),
    "several-winnow": (data.several, "--method winnow"),
    "several-cnn": (data.several, f"--method cnn {TINY} --set placeholders=true"),
    "meta": (data.with_teams, "--method plain --set features=words --meta team --label label"),
    "unlabelled": (
        data.with_passing_words,
        "--method plain --set features=words --horizon 2y --unlabelled newer.csv",
    ),
    "encoder": (data.with_rare_words, f"--method plain --encoder {ENCODER}"),
    "blocks": (lambda: data.tickets(100), f"--method plain --set features={','.join(BLOCKS)}*0.5"),
    "lemmas": (data.tickets, "--method plain --set features=lemmas+skipgrams"),
    "stars": (data.with_stars, "--method plain --set features=words --stars --min-tokens 3"),
    "undated": (lambda: data.tickets().drop("date"), "--method plain --set features=words"),
    "no-backtest": (lambda: data.tickets(12), ""),
}


def cli(*arguments):
    command = [sys.executable, "-m", "chronotext", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True)


def write_encoder(folder):
    """It knows that the words of one label mean the same."""
    import onnx
    import tokenizers

    words = ["[UNK]", *data.MEANINGS]
    table = np.random.default_rng(0).normal(0, 0.05, (len(words), 4)).astype(np.float32)
    for row, label in enumerate(data.MEANINGS.values(), 1):
        table[row, data.LABELS.index(label)] += 1
    make, kinds = onnx.helper, onnx.TensorProto
    graph = make.make_graph(
        [make.make_node("Gather", ["table", "input_ids"], ["states"])],
        "encoder",
        [make.make_tensor_value_info("input_ids", kinds.INT64, ["texts", "tokens"])],
        [make.make_tensor_value_info("states", kinds.FLOAT, ["texts", "tokens", 4])],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    folder.mkdir()
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    numbered = {word: number for number, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbered, "[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def train(path):
    table, flags = TRAINED[path.stem]
    table().write_csv("tickets.csv")
    data.with_passing_words(400, 2023, years=1).drop("label").write_csv("newer.csv")
    cli("train", "tickets.csv", "-o", path, "--threads", "1", "--quiet", *flags.split())


def train_with_encoder(path):
    shutil.copytree(SAVED / "encoder", ENCODER)
    try:
        train(path)
    finally:
        shutil.rmtree(ENCODER)


def update(path):
    shapes.write_tables()
    changes = "--label-map", "renames.csv", "--retire", "network"
    cli("update", SAVED / "layered.model", "labelled.csv", "-o", path, *changes)


def integers(path):
    table = data.tickets()
    labels = [(2, 10, -1, 7)[data.LABELS.index(label)] for label in table["label"]]
    model = chronotext.Classifier("plain", settings={"features": "words"})
    model.fit(table["text"].to_list(), labels, dates=table["date"]).save(path)


def indicators(path):
    """The last column is never set."""
    table = data.several()
    matrix = np.array([[name in cell for name in data.LABELS[:5]] for cell in table["label"]], int)
    model = chronotext.Classifier("plain", settings={"features": "words"})
    model.fit(table["text"].to_list(), matrix, dates=table["date"]).save(path)


def unfitted():
    return chronotext.Classifier("layered", settings={"features": "words"}, horizon="6m", seed=3)


def pickled(path):
    path.write_bytes(pickle.dumps(unfitted().fit(data.tickets())))


def pin_models():
    SAVED.mkdir(exist_ok=True)
    if not (SAVED / "encoder").exists():
        write_encoder(SAVED / "encoder")
    if not (SAVED / "unfitted.pickle").exists():
        (SAVED / "unfitted.pickle").write_bytes(pickle.dumps(unfitted()))
    os.environ["CHRONOTEXT_ENCODER"] = str(SAVED / "encoder")
    writers = {f"{name}.model": train for name in TRAINED} | {
        "encoder.model": train_with_encoder,
        "updated.model": update,
        "integers.model": integers,
        "indicators.model": indicators,
        "fitted.pickle": pickled,
    }
    for file, write in writers.items():
        if (path := SAVED / file).exists():
            continue
        write(path)
        model = open_model(path)
        is_file = path.suffix == ".model"
        info = json.loads(cli("info", path, "--json").stdout) if is_file else model.info().to_dict()
        kept = json.dumps({"file": file, "answers": answers(model), "info": info})
        path.with_suffix(".json").write_text(f"{kept}\n")


def pin_shapes():
    pinned = set(shapes.PINNED.read_text("utf-8").splitlines() if shapes.PINNED.exists() else ())
    found = set().union(*(shapes.lines_of(part, cli) for part in shapes.PARTS))
    typed = {line for line in found if not line.endswith(": null")}
    lines = pinned | typed | (found - shapes.allowing(typed))
    shapes.PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["CHRONOTEXT_CACHE"] = str(Path(folder, "cache"))
        pin_models()
        pin_shapes()
