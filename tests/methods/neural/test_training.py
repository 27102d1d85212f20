import gc
import json
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import topics

import chronotext
from chronotext._features.fasttext import FastText
from chronotext._methods.registry import make_method
from chronotext._utils import errors
from chronotext._utils.parallel import using_threads
from chronotext._utils.progress import Listener, listening

pytest.importorskip("torch", reason="needs the extra neural")
pytest.importorskip("gensim", reason="needs the extra neural")
NAMES = ["cnn", "bilstm", "dann", "rcnn", "han", "ntam"]


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


class TaskRecorder(Listener):
    """Records the tasks that begin, and presses Ctrl-C at the `count`th that matches."""

    def __init__(self, interrupt=None, count=1):
        self.tasks, self.interrupt, self.count = [], interrupt, count

    @contextmanager
    def task(self, description, total):
        self.tasks.append(description)
        if self.interrupt and self.seen(self.interrupt) == self.count:
            raise KeyboardInterrupt
        yield lambda _amount: None

    def seen(self, words):
        return sum(words in task for task in self.tasks)


def small(name, **settings):
    return make_method(name, topics.SMALL | settings)


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_learns_and_predicts_the_same_after_loading(name, several, tmp_path):
    past, future = chronotext.read(topics.table(200, several=several)).split("2022-07")
    settings = topics.SMALL | {"batch_size": 32, "embedding_epochs": 10, "epochs": 4}
    model = chronotext.Classifier(name, settings=settings, period="year").fit(past)
    assert model.score(future) > 0.85
    model.save(tmp_path / "model")
    loaded = chronotext.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(future), model.predict_proba(future))
    assert len(loaded.predict(["", "unheard of"])) == 2


@pytest.mark.parametrize("name", ["cnn", "han", "ntam"])
def test_an_interrupted_run_resumes_to_the_same_model_and_cleans_up(name, tmp_path, monkeypatch):
    monkeypatch.setenv("CHRONOTEXT_CACHE", str(tmp_path))
    monkeypatch.setattr("chronotext._methods.neural.training._SECONDS_BETWEEN_CHECKPOINTS", 0)
    data = topics.table()

    def fit(recorder):
        model = chronotext.Classifier(name, settings=topics.SMALL | {"epochs": 2}, period="year")
        with listening(recorder):
            return model.fit(data).predict_proba(data["text"])

    unbroken, resumed = TaskRecorder(), TaskRecorder()
    expected = fit(unbroken)
    with pytest.raises(KeyboardInterrupt):
        fit(TaskRecorder("epoch 2", unbroken.seen("epoch 2")))
    gc.collect()
    np.testing.assert_array_equal(fit(resumed), expected)
    assert (resumed.seen("embeddings"), resumed.seen(", epoch")) == (0, 1)
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_damaged_checkpoint_is_ignored(tmp_path):
    def scores():
        dataset, context = topics.examples_and_context()
        scorer = small("cnn").fit(dataset, replace(context, checkpoints=tmp_path))
        return scorer.scores(dataset).values

    expected = scores()
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:-9] + b"123456789")
    np.testing.assert_array_equal(scores(), expected)


def test_development_documents_stop_training_and_never_teach():
    dataset, context = topics.examples_and_context()
    past, newest = dataset.take(slice(300)), dataset.take(slice(300, None))
    wrong = replace(newest, labels=replace(newest.labels, ids=(newest.labels.ids + 1) % 3))

    def fit(development, **settings):
        with listening(recorder := TaskRecorder()):
            scorer = small("cnn", **settings).fit(
                past, replace(context, validation_set=development)
            )
        return scorer, recorder.seen(", epoch")

    assert fit(wrong, epochs=12, patience=1)[1] < 5
    (one, epochs), (other, _) = (fit(each, patience=None) for each in (newest, wrong))
    assert epochs == 3
    np.testing.assert_equal(one.state()["weights"], other.state()["weights"])


def test_the_vocabulary_is_the_training_documents_commonest_words():
    dataset, context = topics.examples_and_context()
    farm = dataset.take(np.array(dataset.labels.to_lists())[:, 0] == "farm").drop_unused_labels()
    words = small("cnn", words=10, epochs=1).fit(farm, context).words.to_list()
    assert len(words) == 10
    assert set(words) < {*topics.WORDS["farm"], topics.MOVER}


def test_equal_periods_cuts_each_to_the_smallest():
    dataset, context = topics.examples_and_context()
    dataset, method = dataset.take(slice(100, None)), small("dann", equal_periods=True)
    periods, words = method._periods(dataset, context), dataset.tokens.vocabulary
    train_set, validation_set = method._split(dataset, periods, words, context)
    assert np.bincount(train_set.periods).tolist() == [50, 50, 50]
    assert validation_set.periods.tolist() == [2] * 35


def test_a_model_file_with_other_sizes_is_refused():
    dataset, context = topics.examples_and_context()
    state = small("bilstm", epochs=1).fit(dataset, context).state()
    for method, altered in (small("bilstm", hidden=4096), {}), (small("ntam"), {"periods": 10**9}):
        with pytest.raises(ValueError, match="invalid"):
            method.restore(state | altered, 3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--period", "10y"], "ntam needs 2 periods"),
        (["--period", "month"], "is too small, with"),
        (["--boundaries", "2020-02,2021"], "--period 2y would give 2"),
        (["--date", "none"], "needs dates"),
        (["--device", "cuda:99"], "finds no such GPU"),
        (["--device", "abacus"], "is unknown"),
        (["--set", "hidden=7"], "an even number"),
        (["--set", "embedding=glove"], "one of static"),
    ],
)
def test_refused_before_any_training(cli, tmp_path, monkeypatch, flags, words):
    monkeypatch.delattr(FastText, "train")
    topics.table().write_csv(data := tmp_path / "data.csv")
    ended = cli("train", data, "-o", tmp_path / "model", "--method", "ntam", *flags)
    assert (ended.returncode, words in ended.stderr) == (2, True), ended.stderr


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _name: None)
    for work in lambda: make_method("ntam"), lambda: chronotext.embed(topics.table()):
        with pytest.raises(chronotext.ChronotextError, match=r"pip install '.*\[neural\]'"):
            work()


def test_backtests(cli, tmp_path):
    topics.table(years=4).write_csv(data := tmp_path / "data.csv")
    settings = [f"--set={key}={value}" for key, value in topics.SMALL.items()]
    flags = "--method", "ntam", "--set", "embedding=procrustes", "--period", "year", "--folds", 2
    ended = cli("backtest", data, *flags, *settings, "--json")
    assert [fold["train_documents"] for fold in json.loads(ended.stdout)["folds"]] == [300, 450]


def test_a_model_of_format_1_still_predicts_the_same():
    saved = Path(__file__).parents[2] / "model" / "saved"
    expected = json.loads((saved / "format-1-ntam.json").read_text())
    found = chronotext.load(saved / "format-1-ntam.model").predict_proba(expected["texts"])
    assert found == pytest.approx(np.array(expected["probabilities"]), abs=1e-4)
