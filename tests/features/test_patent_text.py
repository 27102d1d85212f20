import importlib.util

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chronotext
from chronotext._features import patents as tagging
from chronotext._features.blocks import parse_features, term_counts
from chronotext._features.dataset import Dataset
from chronotext._features.patents import clean, split, tag
from chronotext._utils.parallel import using_threads

for module in ("ftfy", "simplemma", "textblob"):
    pytest.importorskip(module, reason="needs the extra `patents`")

TABLE_1 = "processes for preparing said compound"
TABLE_1_PAIRS = [
    "process_prepare",
    "process_say",
    "prepare_say",
    "prepare_compound",
    "say_compound",
]


def terms(counts, row=0):
    return [counts.terms[term] for term in counts.ids[counts.indptr[row] : counts.indptr[row + 1]]]


def test_table_1_of_the_paper():
    tagged = tag(pl.Series([TABLE_1]))
    words = terms(tagged.count_lemmas())
    tags = dict(zip(words, tagged.tags[tagged.content].tobytes().decode(), strict=True))
    assert tags == {"process": "N", "prepare": "V", "say": "A", "compound": "N"}
    pairs = terms(tagged.count_skipgrams())
    assert pairs == TABLE_1_PAIRS
    kinds = ["_".join(tags[word] for word in pair.split("_")) for pair in pairs]
    assert kinds == ["N_V", "N_A", "V_A", "V_N", "A_N"]


def test_said_is_a_verb_where_no_noun_phrase_follows():
    assert tag(pl.Series(["it is said that", "she said", "pumps"])).tags.tobytes() == b"-VV--VN"


def test_skipgrams_count_filtered_words_and_stay_in_their_sentence():
    tagged = tag(pl.Series(["A pump in the valve of all the pipes. Water flows."]))
    assert terms(tagged.count_skipgrams()) == ["pump_valve", "water_flow"]


def test_case_does_not_change_terms_but_acronyms_keep_their_form():
    tagged = tag(pl.Series(["METHODS FOR COOLING THE LED", "Methods for cooling the LED"]))
    counts = tagged.count_lemmas()
    assert terms(counts, 0) == terms(counts, 1) == ["method", "cool", "led"]


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ('<p id="p1">CO<sub>2</sub> sensor</p><img file="a.tif"/>', "CO2 sensor"),
        ("if a < b and c > d", "if a < b and c > d"),
        ("&lt;b&gt;R&amp;D&lt;/b&gt; at 5&#176;", "R&D at 5°"),
        ("cafÃ© with a ﬁlter and a val\xadve", "café with a filter and a valve"),
        ("compact- ing mono- or di-esters", "compacting mono or di-esters"),
        ("a lid (12) on arms (3a, 3b; 4') and a rod(7) turns", "a lid on arms and a rod turns"),
        ("a lid (see Fig. 2) shown in FIGS. 3A-3C turns", "a lid turns"),
        ("a high figure of merit", "a high figure of merit"),
        ("The pump according to any one of claims 1 to 3 leaks", "The pump leaks"),
        ("A pump as claimed in any of the preceding claims leaks", "A pump leaks"),
        ("insurance claims handling", "insurance claims handling"),
        ("steps: (a) mix, (ii) heat; c) cool and d) dry", "steps: mix, heat; cool and dry"),
        ("[0012] It has:\n1. a lid;\n- a base", "It has: a lid; a base"),
        ("poly(meth)acrylate (PMMA) in f(x)", "poly(meth)acrylate (PMMA) in f(x)"),
    ],
)
def test_cleaning(raw, cleaned):
    assert clean(pl.Series([raw]))[0] == cleaned


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Add 2.5 wt. % NaCl, e.g. Salt. Stir it!", 2),
        ("See U.S. Pat. No. 5 for approx. 3 tests.", 1),
        ("Acids, salts etc. are used. Acids, salts etc. Others too?", 3),
        ("all in lower case. still a second sentence.", 2),
    ],
)
def test_sentences(text, sentences):
    assert split(pl.Series([text]))[1].sum() == sentences


@given(st.lists(st.text("said pump.(1)é&;<>'-\n中", max_size=25), max_size=5))
def test_a_document_is_tagged_the_same_alone_and_in_a_batch(texts):
    together = tag(pl.Series(texts, dtype=pl.String))
    alone = [tag(pl.Series([text])) for text in texts]
    assert together.lemmas.to_lists() == [each.lemmas.to_lists()[0] for each in alone]
    assert together.tags.tobytes() == b"".join(each.tags.tobytes() for each in alone)


def test_threads_change_nothing(monkeypatch):
    texts = pl.Series([f"{TABLE_1} number{n}. Valves open." for n in range(40)])
    whole = tag(texts)
    monkeypatch.setattr(tagging, "_DOCUMENTS_PER_JOB", 7)
    with using_threads(3):
        parts = tag(texts)
    assert parts.lemmas.to_lists() == whole.lemmas.to_lists()
    assert np.array_equal(parts.tags, whole.tags)


def test_both_blocks_share_one_tagging(monkeypatch):
    calls = []
    monkeypatch.setattr(tagging, "tag", lambda *given: calls.append(given) or tag(*given))
    collection = Dataset.from_texts(pl.Series([TABLE_1])).store
    assert len(term_counts(collection, "lemmas").ids) == 4
    assert len(term_counts(collection, "skipgrams").ids) == 5
    assert len(calls) == 1


@pytest.mark.parametrize("method", ["plain", "winnow", "bayes"])
def test_any_linear_method_learns_from_lemmas(method, tmp_path):
    texts = ["The valves leaked.", "Said antenna transmits."] * 3
    model = chronotext.Classifier(method, settings={"features": "lemmas+skipgrams"})
    model.fit(texts, ["pipes", "radio"] * 3).save(tmp_path / "model")
    predicted = chronotext.load(tmp_path / "model").predict(["transmitting antennas", "a valve"])
    assert predicted.tolist() == ["radio", "pipes"]


@pytest.mark.parametrize("features", ["words:en_core_web_sm", "lemmas:", "lemmas:../folder"])
def test_only_tagged_blocks_take_a_pipeline(features):
    with pytest.raises(chronotext.ChronotextError, match="not understood"):
        parse_features(features)


def test_a_package_that_is_no_spacy_pipeline_is_refused():
    with pytest.raises(chronotext.ChronotextError, match=r"(?i)spacy"):
        tag(pl.Series([TABLE_1]), "json")


@pytest.mark.skipif(not importlib.util.find_spec("en_core_web_sm"), reason="needs en_core_web_sm")
def test_a_spacy_pipeline_gives_table_1_too():
    collection = Dataset.from_texts(pl.Series([TABLE_1, ""])).store
    assert terms(term_counts(collection, "skipgrams:en_core_web_sm")) == TABLE_1_PAIRS
