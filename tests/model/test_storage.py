import copy
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import stream
from safetensors import safe_open

import chronotext
from chronotext import ChronotextError, Classifier
from chronotext._features.dataset import Dataset
from chronotext._model.info import describe_model
from chronotext._model.model import Model
from chronotext._utils import storage

TABLE = stream(150)
SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def model():
    return Classifier(gap="2d").fit(TABLE)


@pytest.fixture(scope="module")
def content(model):
    return storage.encode(model._model.state())


def open_and_use(content):
    loaded = storage.decode(content, "my.model", Model.from_state)
    documents = Dataset.from_texts(TABLE["text"][:5])
    labels = loaded.predict(documents).labels
    loaded.scorer.explain(documents, labels, 3)
    loaded.label_encoder.decode(labels)
    repr(describe_model(loaded, 3))


def test_a_loaded_model_is_the_saved_one(model, tmp_path):
    model.save(tmp_path / "my.model")
    loaded = chronotext.load(tmp_path / "my.model")
    assert np.array_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))
    assert loaded.get_params() == model.get_params()
    assert loaded.info().to_dict() == model.info().to_dict()
    with safe_open(tmp_path / "my.model", "numpy") as file:
        assert json.loads(file.metadata()["chronotext"])["version"] == storage.FORMAT_VERSION


def test_training_twice_gives_the_same_bytes(content):
    assert storage.encode(Classifier(gap="2d").fit(TABLE)._model.state()) == content


@pytest.mark.parametrize("version", range(1, storage.FORMAT_VERSION + 1))
def test_a_file_of_every_format_version_still_opens(version):
    expected = json.loads((SAVED / f"format-{version}.json").read_text())
    loaded = chronotext.load(SAVED / f"format-{version}.model")
    assert loaded.predict_proba(expected["texts"]) == pytest.approx(
        np.array(expected["probabilities"]), abs=1e-4
    )


@pytest.mark.parametrize(("method", "term"), [("plain", b"zoeowes"), ("auto", b"owes")])
def test_holds_no_training_text(tmp_path, method, term):
    secret = "zoe owes kit money"
    Classifier(method).fit([*[secret] * 3, *TABLE["text"]], [*"aaa", *TABLE["label"]]).save(
        tmp_path / "my.model"
    )
    squeezed = (tmp_path / "my.model").read_bytes().replace(b" ", b"")
    assert term in squeezed
    assert b"zoeoweskit" not in squeezed
    assert b"zoeowesoweskit" not in squeezed


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:200], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "altered or damaged"),
        (lambda data: data.replace(b"weighted_f1", b"weighted_f2"), "altered or damaged"),
        (lambda data: data + b"more", "altered or damaged"),
        (lambda data: data.replace(b'version\\": 3', b'version\\": 9', 1), "newer version"),
        (lambda data: b"date,label,text\n" * 9, "not a chronotext model"),
    ],
)
def test_one_line_says_what_is_wrong_with_a_file(content, damage, message):
    with pytest.raises(ChronotextError, match=rf"^my.model: [^\n]*{message}[^\n]*$"):
        open_and_use(damage(content))


@settings(max_examples=200)
@given(st.data())
def test_no_changed_byte_goes_unnoticed_or_crashes(content, data):
    place = data.draw(st.integers(0, 4000) | st.integers(0, len(content) - 1))
    changed = bytearray(content)
    changed[place] ^= data.draw(st.integers(1, 255))
    try:
        loaded = storage.decode(bytes(changed), "my.model", Model.from_state)
    except ChronotextError:
        return
    assert storage.encode(loaded.state()) == content  # only white space in the header changed


def places(state, path=()):
    items = state.items() if isinstance(state, dict) else enumerate(state)
    for key, value in items:
        yield (*path, key), value
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def forgeries(value):
    if not isinstance(value, np.ndarray):
        return [None, -1, 10**30, 1e300, "x", "\ud800", [], {}]
    if value.dtype == bool:
        return [value[:-1], value[None], value.astype(np.int16), np.append(value, True), None]
    largest = np.inf if value.dtype.kind == "f" else np.iinfo(value.dtype).max
    extremes = np.full_like(value, largest), np.zeros_like(value), -value
    return [value[:-1], value[None], value.astype(np.int16), *extremes, None]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_forged_file_with_a_right_checksum_is_refused_or_harmless(content):
    """Every stored value is replaced in turn. Any other exception, or a crash, fails the test."""
    state, refused = storage.decode(content, "my.model", dict), set()
    for (*parents, key), value in places(state):
        for forgery in forgeries(value) if not (isinstance(key, int) and key > 1) else ():
            forged = holder = copy.deepcopy(state)
            for parent in parents:
                holder = holder[parent]
            holder[key] = forgery
            try:
                open_and_use(storage.encode(forged))
            except ChronotextError:
                refused.add(key)
    assert refused >= {"labels", "lengths", "values", "pool", "bias", "prior", "term_weights"}
