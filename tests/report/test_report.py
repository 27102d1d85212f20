import json
import random

import pytest
from drifting import corpus_of, stream, tickets

import chronotext
from chronotext._utils.errors import ChronotextWarning

ROWS = stream(tickets, 900)


def test_the_command_opens_with_plain_sentences(cli, tmp_path):
    data, page = tmp_path / "data.csv", tmp_path / "report.html"
    corpus_of(ROWS).to_table().write_csv(data)
    ran = cli("report", data, "-o", page, "--method", "plain", "--period", "2y", "--json")
    summary, html = json.loads(ran.stdout)["summary"], page.read_text()
    openings = "Expect a weighted F1", "A random test split", "The drift is sudden", "Keep "
    assert all(any(line.startswith(start) for line in summary) for start in openings)
    assert any("A model loses about" in line for line in summary)
    assert summary[0] in html
    assert "--embeddings" in html
    assert str(tmp_path) not in html


def test_the_input_is_never_overwritten(cli, tmp_path):
    (data := tmp_path / "data.csv").write_text("date,text\n")
    assert cli("report", data, "-o", data).returncode == 2
    assert data.read_text() == "date,text\n"


def test_a_study_that_cannot_run_says_why(tmp_path):
    with pytest.warns(ChronotextWarning, match="has no (ageing|window) section"):
        found = chronotext.report(corpus_of(ROWS), method="plain", boundaries="2007")
    assert found.ageing is found.window is None
    found.save(tmp_path / "report.html")
    assert "needs 3 periods" in (tmp_path / "report.html").read_text()


def test_without_labels():
    found = chronotext.report(corpus_of([(date, None, text) for date, _, text in ROWS]))
    assert found.backtest is None
    assert found.summary[0].startswith("The drift is sudden")
    assert "Context overlap" in [chart.title for chart in found.charts()]


def test_a_sparse_start_does_not_set_the_size_of_the_studies_samples():
    rows = [row for place, row in enumerate(ROWS) if row[0].year > 2004 or place % 3 == 0]
    found = chronotext.report(corpus_of(rows), method="plain", period="2y")
    assert found.ageing.per_period == sum(date.year >= 2012 for date, _, _ in rows)
    assert "2002–2003" in found.ageing.left_out


def test_models_that_learnt_nothing_are_not_said_to_keep_well():
    chance = random.Random(0)
    rows = [(date, "rare" if chance.random() < 0.1 else "usual", text) for date, _, text in ROWS]
    found = chronotext.report(corpus_of(rows), method="plain", period="2y")
    assert any("barely beat always giving the commonest label" in s for s in found.summary)
