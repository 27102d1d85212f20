"""`--pretrained` and `blend`, with tiny transformers in place of the hub's."""

import math
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from planted import backtester, stream
from tiny_transformer import rare_words, write_transformer

import chronotext
from chronotext import ChronotextError, Classifier
from chronotext._features import encoder_choice
from chronotext._features.dataset import Dataset
from chronotext._features.encoder_choice import Choice, is_english
from chronotext._methods import time_budget
from chronotext._methods.auto import Auto
from chronotext._methods.finetune.method import Finetune
from chronotext._methods.plain import Plain
from chronotext._methods.registry import changed_settings, make_method, name_of
from chronotext._methods.time_budget import TimePlanner
from chronotext._methods.wrappers.blend import WithFinetune
from chronotext._methods.wrappers.pretrained import choose_blend
from chronotext._model.fold_fits import FoldFits
from chronotext._utils.parallel import using_threads

pytest.importorskip("sentence_transformers", reason="needs the extra finetune")
PAST, FUTURE = rare_words(300), rare_words(120, seed=1, start=300)
QUICK = {"base": "plain", "network.epochs": 1, "network.quantise": False}


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    small, large = tmp_path_factory.mktemp("small"), tmp_path_factory.mktemp("large")
    write_transformer(small)
    write_transformer(large, num_hidden_layers=4)
    return Choice(str(small)), Choice(str(large), cost=2)


@pytest.fixture
def tiny(encoders):
    return encoders[0].name


@pytest.mark.parametrize("choice", ["encoder:", "network.encoder="])
def test_it_prints_flags_that_give_the_same_model(choice, cli, encoders, tmp_path, monkeypatch):
    if choice == "network.encoder=":  # Frozen vectors leave nothing to gain on these texts.
        monkeypatch.setattr(TimePlanner, "frozen_encoder", lambda *_: None)
    monkeypatch.setattr(encoder_choice, "MULTILINGUAL", encoders)
    past, first, second = tmp_path / "past.csv", tmp_path / "first", tmp_path / "second"
    PAST.write_csv(past)
    ended = cli("train", past, "-o", first, "--pretrained", "--method", "plain")
    assert ended.returncode == 0, ended.stderr
    model = chronotext.load(first)
    assert model.score(FUTURE) > 0.95
    assert model.get_params()["pretrained"] is True
    [flags] = [line for line in ended.stdout.splitlines() if line.startswith("--method")]
    assert f"{choice}{encoders[1].name}" in flags
    assert cli("train", past, "-o", second, *shlex.split(flags)).returncode == 0
    repeated = chronotext.load(second).predict_proba(FUTURE)
    np.testing.assert_array_equal(repeated, model.predict_proba(FUTURE))


def test_the_linear_model_stays_where_the_transformer_does_harm(tiny):
    """Only words that the transformer does not know tell the labels, and they tell them all."""
    table = stream(400, noise=0).with_columns(pl.col("text").str.replace_all("word", "term"))
    model = Classifier("plain", pretrained=True, encoder=tiny).fit(table)
    assert model.info().repeat_with["method"] != "finetune"
    assert model.score(table) > 0.95


@pytest.mark.parametrize(
    ("network_lead", "blend_lead", "blends"),
    [(0, -0.5, True), (0, -2, False), (-4, -0.5, False), (-4, 0.5, False), (-4, 2, True)],
)
def test_only_a_good_network_gives_a_blend_the_benefit_of_the_doubt(
    network_lead, blend_lead, blends, monkeypatch
):
    search, linear, network = backtester(PAST).search, Plain(), Finetune()
    leads = {Plain: 0, Finetune: network_lead, WithFinetune: blend_lead}  # in standard errors
    monkeypatch.setattr(FoldFits, "run", lambda *_: None)
    monkeypatch.setattr(FoldFits, "score", lambda *_: 0.5)
    monkeypatch.setattr(
        FoldFits, "gain", lambda _, new, old, _splits: (leads[type(new)] - leads[type(old)], 1)
    )
    expected = WithFinetune(linear, network, 0.5) if blends else linear
    assert choose_blend(search, linear, network) == expected


@pytest.mark.parametrize("several", [False, True])
def test_a_blend_knows_what_either_member_knows_and_can_be_kept_up(tiny, several, tmp_path):
    def mixed(count, seed, start=0):
        """Half of the texts have words that recur, but that the transformer lacks."""
        table = rare_words(count, seed, start, several)
        own_words = pl.col("text").str.replace_all(r"word\d+", "term")
        return table.with_columns(
            text=pl.when(pl.int_range(count) % 2 == 0).then(own_words).otherwise("text")
        )

    past, future = mixed(400, 0), mixed(150, 1, 400)
    model = Classifier("blend", settings=QUICK, encoder=tiny).fit(past)
    assert Classifier("plain").fit(past).score(future) + 0.05 < model.score(future) > 0.9
    assert model.explain(["note bterm"])[0][0][0] == "bterm"
    assert model.partial_fit(future).info().updates[-1].known_texts > 0
    model.save(tmp_path / "model")
    loaded = chronotext.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(past), model.predict_proba(past))
    assert loaded.score(past) > 0.9


def test_less_time_buys_a_smaller_encoder_then_fewer_epochs_then_fewer_documents(
    encoders, monkeypatch
):
    small, large = (choice.name for choice in encoders)
    monkeypatch.setattr(
        TimePlanner, "_token_seconds", lambda _, plan, _device: {small: 1, large: 2}[plan.encoder]
    )
    planner = TimePlanner(backtester(rare_words(6000)).search, encoders)
    ample = planner.finetune_seconds(planner.plans(large)[0])
    limits = ample * 0.9 ** np.arange(25)
    plans = [planner.finetune(seconds) for seconds in limits]
    for plan, seconds in zip(plans, limits, strict=True):
        assert plan is None or planner.finetune_seconds(plan) <= seconds
    steps = [plan and (plan.encoder, plan.epochs, plan.sample < 1) for plan in plans]
    assert [step for step in dict.fromkeys(steps) if step != (small, None, False)] == [
        (large, None, False),
        (large, 2, False),
        (small, 2, False),
        (small, 1, False),
        (small, 1, True),
        None,
    ]


def test_the_small_encoder_is_tuned_whole_if_there_is_time(encoders, monkeypatch):
    monkeypatch.setattr(TimePlanner, "_token_seconds", lambda *_: 1)
    planner = TimePlanner(backtester(PAST).search, encoders[:1])
    whole = planner.finetune(math.inf)
    assert whole.frozen == 0
    assert planner.finetune(planner.finetune_seconds(whole) - 1) == replace(whole, frozen=None)


def test_a_larger_encoder_that_cannot_be_had_is_left_out(encoders):
    planner = TimePlanner(backtester(PAST).search, (encoders[0], Choice("./missing")))
    assert planner.frozen_encoder(1e6) == planner.finetune(1e6).encoder == encoders[0].name


def test_too_little_time_is_refused_before_any_training(tiny, monkeypatch):
    monkeypatch.setattr(time_budget, "_time", lambda _work: 100.0)
    monkeypatch.setattr(Auto, "tune", lambda *_: pytest.fail("began to train"))
    with pytest.raises(ChronotextError, match=r"5m is too short .* Pass \d+m or more"):
        Classifier(pretrained=True, encoder=tiny, time_limit="5m").fit(PAST)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pretrained": True, "time_limit": "30"}, "not a length of time"),
        ({"time_limit": "30m"}, "no effect without"),
        ({"pretrained": True, "method": "bayes"}, "chooses the method itself"),
        ({"pretrained": True}, "the hub cannot be reached"),
    ],
)
def test_bad_options_are_refused_in_a_line(options, message, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ChronotextError, match=message):
        Classifier(**options).fit(PAST)


def test_train_mentions_it_only_where_there_is_much_to_gain(cli, tmp_path):
    for table, is_mentioned in [(stream(300, noise=0.5), True), (stream(300, noise=0), False)]:
        table.write_csv(tmp_path / "past.csv")
        ended = cli("train", tmp_path / "past.csv", "-o", tmp_path / "model", "--effort", "quick")
        assert ("--pretrained" in ended.stderr) == is_mentioned


def test_changed_settings_rebuild_a_nested_method():
    settings = {"base": "layered", "base.c": 0.3, "network.stages": "2020-01-01,2021-01-01"}
    method = make_method("blend", settings)
    assert make_method(name_of(method), changed_settings(method)) == method


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["The printer is out of toner, and it will not start."], True),
        (["Der Drucker hat keinen Toner mehr und will nicht an."], False),
        (["这部电影的结局让人失望"], False),
        (
            ["It is the end of the film that I do not like. " * 2, "El final es muy malo. " * 5],
            False,
        ),
    ],
)
def test_the_language_picks_the_encoders(texts, expected):
    assert is_english(Dataset.from_texts(pl.Series(texts))) == expected
