import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from planted import set_up, stream
from taxonomy import subjects

import chronotext
from chronotext._data.label_map import LabelMap
from chronotext._distributed import shards as sharding
from chronotext._distributed import training
from chronotext._distributed.executor import current_cluster, distribute, using_cluster
from chronotext._distributed.shards import Outline, Shards
from chronotext._features.dataset import Dataset
from chronotext._features.space import FeatureSpace, count_terms
from chronotext._features.vocabulary import Vocabulary
from chronotext._methods.layered import Layered
from chronotext._model.model import Model
from chronotext._utils.messages import naming_flags, option

QUICK = {"epochs": 3}


def shuffled(corpus):
    return Shards.shuffle(Outline.of_corpus(corpus, LabelMap(), 0), seed=0)


def term_weights(space):
    return {space.term(column): weight for column, weight in enumerate(space.term_weights)}


def test_each_text_lies_in_one_shard_and_each_shard_spans_the_corpus(client, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_BYTES", 4000)
    monkeypatch.setattr(sharding, "_RUNS_PER_SHARD", 2)
    corpus = chronotext.Corpus.from_values([f"text {number}" for number in range(1000)])
    with using_cluster(client):
        shards = shuffled(corpus)
        texts_by_shard = [current_cluster().fetch(texts) for texts in shards.texts]
    assert len(texts_by_shard) > 10
    assert sum(map(len, texts_by_shard)) == len(corpus)
    gathered = [
        texts_by_shard[n][p]
        for n, p in zip(shards.shard_ids.tolist(), shards.positions.tolist(), strict=True)
    ]
    assert gathered == corpus.texts.to_list()
    assert (
        min(np.ptp(np.flatnonzero(shards.shard_ids == n)) for n in range(len(texts_by_shard))) > 500
    )


def test_a_fold_on_shards_has_the_terms_and_the_optimum_of_one_machine(client):
    # More labels than one block holds, and a word that only the future has.
    table = stream(900, several=True).with_columns(
        label=pl.format("{}|n{}", "label", pl.row_index() % 17),
        text=pl.when(pl.row_index() >= 700).then(pl.col("text") + " later").otherwise("text"),
    )
    corpus = chronotext.read(table)
    examples, context = set_up(table)
    past, future = examples.take(slice(690)), examples.take(slice(690, None))
    method = Layered("words,pairs,lead*0.5", c=0.2, emphasis=0.4, balance=0.5, epochs=10)
    with using_cluster(client):
        shards = shuffled(corpus)
        remote = training.fit_on_shards(shards, method, past, context)
        scores, fetched = remote.scores(future).values, remote.compact()
    local = replace(method, epochs=100).fit(past, context)
    assert len(shards.texts) > 2
    assert ("words", "later") not in term_weights(fetched.space)
    assert term_weights(fetched.space) == pytest.approx(term_weights(local.space), rel=1e-5)
    assert np.abs(scores - local.scores(future).values).mean() < 0.01
    assert fetched.scores(future).values == pytest.approx(scores, abs=0.005)


def test_only_the_commonest_terms_are_kept(table, monkeypatch):
    monkeypatch.setattr(training, "MAX_TERMS_WHILE_MERGING", 500)
    halves = [Dataset.from_texts(table["text"][first::2]) for first in (0, 1)]
    merged = training._merge_terms(*(count_terms("words+pairs", half) for half in halves))
    space = FeatureSpace.from_counts("words+pairs", merged, 900, max_features=100)
    whole = Vocabulary.fit("words", Dataset.from_texts(table["text"]))
    assert 0 < len(merged[1]) <= 500
    assert 90 < space.width <= 100
    assert sorted(space.frequencies) == sorted(whole.frequencies)[-space.width :]


def test_train_over_parts_gives_an_ordinary_model_like_the_local_one(cli, address, parts, tmp_path):
    flags = "--effort", "quick", "--set", "epochs=3", "--since", "2020-01-10", "--json"
    reports = [
        json.loads(cli("train", parts, "-o", tmp_path / name, *flags, *more).stdout)
        for name, more in (("here", ()), ("there", ("--cluster", address)))
    ]
    for key in ("documents", "labels", "first_date", "last_date", "chosen", "trials"):
        assert reports[0][key] == reports[1][key]
    assert reports[1]["forecast"]["score"] == pytest.approx(
        reports[0]["forecast"]["score"], abs=0.03
    )
    here, there = Model.load(tmp_path / "here"), Model.load(tmp_path / "there")
    assert there.read_options == here.read_options
    assert there.fingerprints.tolist() == here.fingerprints.tolist()
    assert there.lexicon.words.terms.to_list() == here.lexicon.words.terms.to_list()
    assert there.lexicon.oov_rate == here.lexicon.oov_rate
    future = stream(300, seed=1)
    predicted = [chronotext.load(tmp_path / name).predict(future) for name in ("here", "there")]
    assert np.mean(predicted[0] == predicted[1]) > 0.93


def test_a_killed_worker_changes_no_byte_of_the_model(client, parts, partway, kill_a_worker):
    def digest():
        classifier = chronotext.Classifier("layered", settings=QUICK, horizon=600)
        return classifier.fit(parts, cluster=client)._model.digest

    undisturbed = digest()
    with partway("Fitting", 8, kill_a_worker):
        assert digest() == undisturbed


def test_texts_in_memory_keep_their_labels_type_and_choices_use_a_sample(client, monkeypatch):
    monkeypatch.setattr("chronotext._model.sharded.SAMPLE_BYTES", 30_000)
    table = stream(600, noise=0)
    texts, labels = table["text"].to_list(), [ord(label) for label in table["label"]]
    model = chronotext.Classifier(settings=QUICK).fit(texts, labels, cluster=client)
    assert model.predict(texts).tolist() == labels
    assert model.info().documents == 600
    assert model.forecast_ is None


def test_later_parts_may_bring_several_labels_and_lack_a_column(client, table, tmp_path):
    stars = table.with_columns(pl.col("label").replace({"a": "1", "b": "3", "c": "5"}))
    stars[:200].write_csv(tmp_path / "1.csv")
    stars[200:300].with_columns(label=pl.lit("1|5")).write_csv(tmp_path / "2.csv")
    stars[300:310].drop("label").write_csv(tmp_path / "3.csv")
    classifier = chronotext.Classifier("plain", settings=QUICK, stars=True, horizon=250)
    with pytest.warns(match=r"left out 10 rows with no label \(.*3\.csv, row 2"):
        info = classifier.fit(tmp_path, cluster=client).info()
    assert (info.documents, info.multi_label) == (300, True)
    assert set(info.labels) == {"negative", "neutral", "positive"}


def test_a_bad_row_is_named_with_its_part(cli, address, parts, tmp_path):
    (parts / "part99.csv").write_text("id,date,label,text\n1,2021-01-01,a,one\n2,soon,b,two\n")
    ran = cli("train", parts, "-o", tmp_path / "m", "--cluster", address, "-q")
    assert ran.returncode == 2
    assert ran.stderr.startswith(f'Error: {parts / "part99.csv"}, row 3, column "date": "soon"')


@pytest.mark.parametrize("flags", [("--method", "bayes"), ("--meta", "id")])
def test_other_methods_are_refused(cli, address, parts, tmp_path, flags):
    ran = cli("train", parts, "-o", tmp_path / "m", "--cluster", address, *flags)
    assert ran.returncode == 2
    assert f"but not with {flags[0]}" in ran.stderr


def test_a_worker_names_options_as_its_client_does(client):
    with using_cluster(client):
        assert distribute(option, ["date_format"], "Spelling") == ["`date_format`"]
        with naming_flags():
            assert distribute(option, ["date_format"], "Spelling") == ["--date-format"]


def test_a_shortlist_in_a_hierarchy_on_shards_is_that_of_one_machine(client):
    table = subjects(1500, several=True)
    options = {"method": "shortlist", "settings": {"size": 12, "epochs": 10}, "hierarchy": "/"}
    remote = chronotext.Classifier(**options).fit(table[:1200], cluster=client)
    local, later = chronotext.Classifier(**options).fit(table[:1200]), table[1200:]
    assert remote.forecast_.score == pytest.approx(local.forecast_.score, abs=0.02)
    assert remote.score(later) == pytest.approx(local.score(later), abs=0.02)
