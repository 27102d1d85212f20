import json

import numpy as np
import polars as pl
import pytest
from planted import stream

import chronotext
from chronotext import ChronotextError, Classifier
from chronotext._utils.errors import ChronotextWarning


def test_new_words_and_a_new_label_are_learned_and_the_old_ones_kept(model, future, novel):
    old_id, old_score = model.info().id, model.score(novel[:600])
    model.partial_fit(novel[:600])
    assert model.score(novel[600:]) > 0.9
    assert model.score(future[600:]) > 0.85
    assert model.predict(["dword3 dword7"]).tolist() == ["d"]
    (update,) = model.info().updates
    assert (update.parent, update.new_labels, update.new_words) == (old_id, ["d"], 22)
    assert update.old_score == pytest.approx(old_score)
    assert (model.info().documents, model.info().last_date) == (2100, novel["date"][599])
    assert chronotext.monitor(model, novel[600:].drop("label")).unseen_share == 0


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("method", ["plain", "layered"])
def test_eight_updates_come_close_to_training_again(method, several):
    table = stream(1300, several=several)
    table = pl.concat(
        [table[:500], table[500:].with_columns(pl.col("text").str.replace_all("word", "term"))]
    )
    model = Classifier(method).fit(table[:500])
    for batch in table[500:900].iter_slices(50):
        model.partial_fit(batch)
    again = Classifier(method).fit(table[:900])
    assert model.score(table[900:]) > again.score(table[900:]) - 0.03 > 0.8
    assert len({update.parent for update in model.info().updates}) == 8


def test_a_batch_of_one_label_does_not_claim_the_common_words(model, future):
    before = model.score(future[450:])
    (update,) = model.partial_fit(future[:450].filter(label="a")).info().updates
    assert update.origins.keys() == {"picked"}
    assert model.score(future[450:]) > before - 0.02


def test_a_noisier_batch_lowers_the_forecast_and_the_confidence(model):
    noisy = stream(2700, noise=0.6, seed=1)[1500:]
    forecast, confidence = model.forecast_.score, model.predict_proba(noisy[900:]).max(1).mean()
    model.partial_fit(noisy[:900], force=True)
    assert model.forecast_.score < forecast - 0.2
    assert model.predict_proba(noisy[900:]).max(1).mean() < confidence - 0.1


def test_hard_rows_teach_but_do_not_move_the_forecast(model, model_file, future):
    marks = pl.Series("picked_as", ["random", "informative"] * 100)
    wrong = pl.col("label").replace({"a": "b", "b": "c", "c": "a"})
    label = pl.when(picked_as="random").then("label").otherwise(wrong)
    sheet = future[:200].with_columns(marks).with_columns(label)
    forecast = model.forecast_
    (update,) = model.partial_fit(sheet, force=True).info().updates
    assert update.random_rows == 100
    assert update.old_score < 0.55 < 0.85 < update.old_score_on_random
    assert model.forecast_.score > forecast.score - 0.1
    picked = chronotext.load(model_file).partial_fit(future[:200], hand_picked=True)
    assert picked.forecast_ == forecast


def test_a_batch_that_is_applied_twice_is_noticed(model, past, future):
    model.partial_fit(future[:100])
    for again in (future[:100].reverse(), past[-50:]):
        with pytest.raises(ChronotextError, match="already learned"):
            model.partial_fit(again)
    with pytest.warns(ChronotextWarning, match="left out 40 rows"):
        model.partial_fit(future[60:150])
    assert [update.documents for update in model.info().updates] == [100, 50]


def test_the_order_of_rows_and_the_threads_change_nothing(model_file, novel, tmp_path):
    for threads, batch in ((1, novel), (3, novel.reverse())):
        model = chronotext.load(model_file).set_params(threads=threads)
        model.partial_fit(batch).save(tmp_path / f"{threads}.model")
    assert (tmp_path / "1.model").read_bytes() == (tmp_path / "3.model").read_bytes()


def test_the_updated_file_holds_no_text(model, future, tmp_path):
    secret = "zebra owes yak nine quid"
    model.partial_fit([*future["text"], secret], [*future["label"], "a"]).save(tmp_path / "m")
    content = (tmp_path / "m").read_bytes()
    for first, second in zip(secret.split(), secret.split()[1:], strict=False):
        assert f"{first} {second}".encode() not in content
        assert f"{first}{second}".encode() not in content


@pytest.mark.parametrize("texts", [["aword1"], ["zzz"], ["?", "aword1 zzz"]])
@pytest.mark.parametrize("label", ["a", "new"])
def test_a_tiny_undated_batch_does_no_harm(model, future, texts, label):
    before, forecast = model.score(future), model.forecast_
    model.partial_fit(texts, [label] * len(texts))
    assert model.score(future) > before - 0.01
    assert model.forecast_ == forecast


def test_the_undated_rows_of_a_batch_teach_too_but_do_not_measure(model, novel):
    before = model.info().record["random"]
    partly = novel[:600].with_columns(pl.when(pl.col("label") != "d").then("date"))
    info = model.partial_fit(partly).info()
    assert (info.updates[-1].documents, info.updates[-1].first_date) == (600, novel["date"][0])
    assert 0 < info.record["random"] - before <= partly["date"].count()
    assert model.score(novel[600:]) > 0.9


@pytest.mark.parametrize("size", [40, 150])
def test_a_first_batch_may_have_one_of_the_classes(past, future, tmp_path, size):
    numbered = pl.col("label").replace_strict({"a": 1, "b": 2, "c": 3})
    first, later = (
        past.filter(label="a")[:size].with_columns(numbered),
        future.with_columns(numbered),
    )
    model = Classifier().partial_fit(first["text"], first["label"], classes=[1, 2, 3])
    assert (model.classes_.tolist(), model.forecast_) == ([1, 2, 3], None)
    assert model.predict_proba(later["text"]).sum(1) == pytest.approx(1)
    model.save(tmp_path / "m")
    model = chronotext.load(tmp_path / "m")
    for batch in later[:600].iter_slices(100):
        model.partial_fit(batch["text"], batch["label"], classes=[1, 2, 3])
    assert model.score(later["text"][600:], later["label"][600:]) > 0.85


def test_partial_fit_starts_a_model_and_keeps_the_type_of_labels():
    model = Classifier("plain").partial_fit(["toner leaks", "wrong invoice"], [1, 2])
    model.partial_fit(["wifi drops", "wifi is slow"], [7, 7])
    assert model.predict(["toner", "wifi"]).tolist() == [1, 7]
    assert model.classes_.tolist() == [1, 2, 7]


@pytest.mark.filterwarnings("ignore::chronotext._utils.errors.ChronotextWarning")
@pytest.mark.parametrize("command", ["train", "update"])
def test_merged_and_retired_labels_are_remembered(
    cli, model_file, past, future, novel, tmp_path, command
):
    model, data, label_map = tmp_path / "new.model", tmp_path / "data.csv", tmp_path / "map.csv"
    label_map.write_text("old,new\na,merged\nb,merged\n")
    past.write_csv(data)
    source = [data, "--method", "plain"] if command == "train" else [model_file]
    assert cli(command, *source, "-o", model, "--label-map", label_map).returncode == 0
    assert chronotext.load(model).predict(["aword1 aword2", "bword1", "cword1"]).tolist() == [
        "merged", "merged", "c",
    ]  # fmt: skip
    novel.write_csv(data)  # which still has the old names
    assert cli("update", model, data, "-o", model, "--retire", "c").returncode == 0
    loaded = chronotext.load(model).partial_fit(future[:100])
    assert loaded.classes_.tolist() == ["d", "merged"]
    assert (loaded.info().label_map, loaded.info().retired) == (
        {"a": "merged", "b": "merged"},
        ["c"],
    )
    assert loaded.score(novel) > 0.95


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("map.csv", "a,b\nb,a\n", "in a circle"),
        ("map.csv", "a,x\nb,\n", "stands alone"),
        ("map.csv", "a,x,y\n", "3 columns"),
        ("map.json", '["a"]', "not a map of labels"),
        ("map.json", '{"a": "c", "b": "c"}', "only one label"),
        ("map.json", '{"typo": "c"}', "nothing would change"),
    ],
)
def test_a_bad_label_map_is_refused(cli, model_file, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    ran = cli("update", model_file, "-o", tmp_path / "new", "--label-map", tmp_path / name)
    assert (ran.returncode, message in ran.stderr) == (2, True)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("date,label,text\n2022-01-01,,aword1\n", "no row has a label"),
        ("date,label,text\n2022-13-45,a,aword1\n", "row 2"),
        ('date,label,text\n2022-01-01,"[""a"", ""b""]",aword1\n', "has 2 labels"),
    ],
)
def test_a_failed_update_leaves_the_model_as_it_was(cli, model_file, tmp_path, content, message):
    model, data = tmp_path / "my.model", tmp_path / "data.csv"
    model.write_bytes(model_file.read_bytes())
    data.write_text(content)
    ran = cli("update", model, data, "-o", model)
    assert (ran.returncode, message in ran.stderr) == (2, True)
    assert model.read_bytes() == model_file.read_bytes()
    assert sorted(tmp_path.iterdir()) == [data, model]


def test_a_method_that_cannot_update_says_so(past, future):
    with pytest.raises(ChronotextError, match="bayes cannot learn from new documents alone"):
        Classifier("bayes").fit(past).partial_fit(future)


@pytest.fixture(scope="module")
def doubtful():
    """Half of the texts have lost the words that tell their label."""
    table = stream(3000, noise=0.03, seed=1)
    vague = pl.col("text").str.replace_all(r"[abc]word\d+", "")
    return table.with_columns(pl.when(pl.int_range(3000) % 2 == 0).then(vague).otherwise("text"))


def test_min_precision_is_reached_on_later_rows(cli, doubtful, tmp_path):
    model, data, output = tmp_path / "my.model", tmp_path / "new.csv", tmp_path / "out.csv"
    Classifier("plain").fit(doubtful[:2000]).save(model)
    doubtful[2000:].write_csv(data)
    ran = cli("predict", model, data, "-o", output, "--min-precision", 0.9, "--json")
    routed = pl.read_csv(output)
    accepted = routed.filter(~pl.col("needs_review"))
    assert (routed["predicted"] == routed["label"]).mean() < 0.75
    assert (accepted["predicted"] == accepted["label"]).mean() > 0.88
    assert json.loads(ran.stdout)["needs_review"] == 1000 - len(accepted)
    loaded = chronotext.load(model)
    assert loaded.needs_review(doubtful[2000:], 0.9).tolist() == routed["needs_review"].to_list()
    coverages = {trade.min_precision: trade.coverage for trade in loaded.info().precision}
    assert coverages[0.9] == pytest.approx(len(accepted) / 1000, abs=0.05)
    assert (np.diff([*coverages.values()]) <= 0).all()


def test_a_precision_out_of_reach_sends_all_rows_to_review(model, future):
    with pytest.warns(ChronotextWarning, match="every row needs review"):
        assert model.needs_review(future, 0.999).all()
    with pytest.raises(ChronotextError, match="not between 0 and 1"):
        model.needs_review(future, 90)
