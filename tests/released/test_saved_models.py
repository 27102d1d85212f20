"""Models that a release wrote load, and answer as they did then. See generate.py."""

import json
import pickle

import numpy as np
import pytest
from released import data
from released.models import DOCUMENTS, NETWORKS, SAVED, answers, need, open_model
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import chronotext
from chronotext._data.read_options import ReadOptions
from chronotext._model.inputs import as_dataset

NAMES = sorted(path.stem for path in SAVED.glob("*.json"))
UPDATABLE = (  # noqa: SIM905
    "auto plain layered updated several blocks lemmas encoder undated no-backtest fitted"
).split()
SENTENCES = "why_no_forecast", "decision_rule"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def encoder(monkeypatch):
    monkeypatch.setenv("CHRONOTEXT_ENCODER", str(SAVED / "encoder"))


def limit_each_rows_risk(kept):
    """The one change to the answers: no row passes with over three times the risk asked for."""
    answers, points = kept["answers"], kept["info"]["precision"]
    for index, point in enumerate(points):
        if point["min_confidence"] < (least := round(1 - 3 * (1 - point["min_precision"]), 9)):
            points[index] = {"min_precision": point["min_precision"], "min_confidence": least}
    if "needs_review" in answers and not kept["info"]["multi_label"]:
        pairs = zip(answers["needs_review"][1], answers["probabilities"], strict=True)
        answers["needs_review"][1] = [needed or max(row) < 0.7 for needed, row in pairs]


def pinned(name):
    """The model's file, and what the release said of it."""
    kept = json.loads((SAVED / f"{name}.json").read_text())
    is_network = kept["info"]["method"] in NETWORKS
    need("neural" if is_network else {"encoder": "encoder", "lemmas": "patents"}.get(name))
    limit_each_rows_risk(kept)
    return SAVED / kept["file"], kept | {"tolerance": 1e-3 if is_network else 1e-5}


def assert_holds(found, expected, path="$", tolerance=1e-9):
    """Keys may be added, and sentences reworded."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{path}.{key} has gone"
            if key in SENTENCES:
                assert type(found[key]) is type(value), f"{path}.{key}"
            else:
                assert_holds(found[key], value, f"{path}.{key}", tolerance)
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        for index, (item, value) in enumerate(zip(found, expected, strict=True)):
            assert_holds(item, value, f"{path}[{index}]", tolerance)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=tolerance), path
    else:
        assert (type(found), found) == (type(expected), expected), path


def test_every_saved_model_has_its_answers():
    assert sorted([*(path.stem for path in SAVED.glob("*.model")), "fitted"]) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_it_answers_as_it_did(name):
    path, kept = pinned(name)
    assert_holds(answers(open_model(path)), kept["answers"], tolerance=kept["tolerance"])


@pytest.mark.parametrize("name", NAMES)
def test_its_info_is_as_it_was(name, cli):
    path, kept = pinned(name)
    assert_holds(open_model(path).info().to_dict(), kept["info"])
    if path.suffix == ".model":
        assert_holds(json.loads(cli("info", path, "--json").stdout), kept["info"])


@pytest.mark.parametrize("name", NAMES)
def test_saved_again_it_answers_the_same(name, tmp_path):
    path, kept = pinned(name)
    open_model(path).save(tmp_path / "again.model")
    again = chronotext.load(tmp_path / "again.model")
    assert_holds(answers(again), kept["answers"], tolerance=kept["tolerance"])


@pytest.mark.parametrize("name", UPDATABLE)
def test_it_can_be_updated(name, tmp_path):
    path, kept = pinned(name)
    newer = data.tickets(60, 2024, years=1, seed=6).vstack(data.newer(80))
    open_model(path).partial_fit(newer).save(tmp_path / "newer.model")
    model = chronotext.load(tmp_path / "newer.model")
    assert model.info().to_dict()["updates"][-1]["parent"] == kept["info"]["id"]
    assert set(model.classes_) == {*kept["answers"]["classes"], "security"}
    assert "security" in model.predict(["phishing malware breach firewall exploit"])[0]
    if name not in ("encoder", "no-backtest"):
        assert "hardware" in model.predict(data.TEXTS[:1])[0]


def test_an_update_notices_the_rows_that_it_learned_before(cli, tmp_path):
    data.tickets().write_csv(tmp_path / "old.csv")
    data.newer().write_csv(tmp_path / "new.csv")
    for file, status in ("old.csv", 4), ("new.csv", 0):
        ran = cli("update", SAVED / "plain.model", tmp_path / file, "-o", tmp_path / "a.model")
        assert ran.returncode == status, ran.stderr


def test_an_updated_model_still_reads_the_old_names_of_labels():
    model = chronotext.load(SAVED / "updated.model")
    assert chronotext.evaluate(model, data.tickets().filter(label="billing")).accuracy > 0.7


@pytest.mark.parametrize("name", ["unfitted", "fitted"])
def test_a_pickled_classifier_still_clones_prints_and_fits(name):
    model = open_model(SAVED / f"{name}.pickle")
    given = {"method": "layered", "settings": {"features": "words"}, "horizon": "6m", "seed": 3}
    fresh = chronotext.Classifier(**given)
    assert model.get_params() == clone(model).get_params() == fresh.get_params()
    assert repr(model) == repr(fresh)
    if name == "unfitted":
        with pytest.raises(NotFittedError):
            model.predict(DOCUMENTS)
    model = pickle.loads(pickle.dumps(model)).fit(data.tickets())
    expected = fresh.fit(data.tickets()).predict_proba(DOCUMENTS)
    np.testing.assert_allclose(model.predict_proba(DOCUMENTS), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["plain", "blocks", "meta", "lr-placeholders", "han"])
def test_it_keeps_the_case_folding_that_it_was_trained_with(name, tmp_path):
    """The release only lowered the case, so "ß" is no "ss" to its models."""
    model = open_model(pinned(name)[0])
    if name == "plain":
        model.partial_fit(data.newer())
    model.save(tmp_path / "again.model")
    documents = {"text": ["PASSWORD", "password", "paßword"], "team": ["team h"] * 3}
    for each in (model, chronotext.load(tmp_path / "again.model")):
        upper, lower, sharp = each.predict_proba(documents).tolist()
        assert upper == lower != sharp
    if name == "plain":
        assert model._model.oov_shares(as_dataset(documents, ReadOptions())).tolist() == [0, 0, 1]


def test_a_new_model_folds_case_fully(tmp_path):
    settings = {"features": "words+pairs,stems,bytes4"}
    chronotext.Classifier("plain", settings=settings).fit(data.tickets()).save(tmp_path / "a.model")
    model = chronotext.load(tmp_path / "a.model")
    upper, sharp = model.predict_proba(["PASSWORD LOGIN", "paßword logın"]).tolist()
    assert upper == sharp
