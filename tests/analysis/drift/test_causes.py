import pytest
from drifting import corpus_of, stream

import chronotext

CHANGE = 9.7  # just after the newest fifth begins


def steady(years, random):
    label = random.choice(["a", "b"])
    return label, f"{label}{random.integers(6)}" * (random.random() < 0.8)


def hard_label_grows(years, random):
    if random.random() < (0.6 if years > CHANGE else 0.1):
        return "hard", random.choice(["a", "b"]) + str(random.integers(6))
    return steady(years, random)


def new_label(years, random):
    return ("c", "novel") if years > CHANGE and random.random() < 0.3 else steady(years, random)


def new_words(years, random):
    label, word = steady(years, random)
    return label, word + "new" * (years > CHANGE and bool(word))


def swapped_words(years, random):
    label, word = steady(years, random)
    return {"a": "b", "b": "a"}[label] if years > CHANGE and word[1:] in ("0", "1") else label, word


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (hard_label_grows, "label shares"),
        (new_label, "label shares"),
        (new_words, "new vocabulary"),
        (swapped_words, "words that changed label"),
    ],
)
def test_a_planted_cause_gets_the_loss(document, cause):
    found = chronotext.drift(corpus_of(stream(document, 4000)), "causes")
    assert found.main_cause.name == cause
    assert found.main_cause.loss > 2 / 3 * found.total.loss > 0.1
    assert sum(each.loss for each in found.causes) == pytest.approx(found.total.loss)


def test_no_drift_no_cause():
    found = chronotext.drift(corpus_of(stream(steady)), "causes")
    assert found.main_cause is None
    assert "no loss beyond chance" in repr(found)
