"""What is kept of a saved model, and how it is asked for again."""

import pickle
from pathlib import Path

import polars as pl
import pytest
from released import data

import chronotext

SAVED = Path(__file__).with_name("saved")
NETWORKS = "cnn", "bilstm", "dann", "rcnn", "han", "ntam"
EXTRAS = {
    "encoder": ("onnxruntime", "tokenizers", "huggingface_hub"),
    "neural": ("torch", "gensim"),
    "patents": ("ftfy", "simplemma", "textblob"),
    "serve": ("fastapi", "uvicorn", "prometheus_client"),
}
DOCUMENTS = pl.DataFrame({"text": data.TEXTS, "team": data.TEAMS})


def need(extra):
    for module in EXTRAS[extra] if extra else ():
        pytest.importorskip(module, reason=f"needs the extra {extra}")


def open_model(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else chronotext.load(path)


def answers(model):
    predicted = model.predict(DOCUMENTS)
    found = {
        "classes": model.classes_.tolist(),
        "container": type(predicted).__name__,
        "labels": predicted.tolist() if hasattr(predicted, "tolist") else predicted,
        "probabilities": model.predict_proba(DOCUMENTS).tolist(),
    }
    for name, ask in {
        "needs_review": lambda: [model.needs_review(DOCUMENTS, p).tolist() for p in (0.7, 0.9)],
        "explanations": lambda: [[*map(list, terms)] for terms in model.explain(DOCUMENTS)],
    }.items():
        try:
            found[name] = ask()
        except chronotext.ChronotextError:
            continue  # It has no back-test, or cannot explain.
    return found
