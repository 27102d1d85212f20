"""A line for each key, column and attribute that the commands, the server and Python give."""

import csv
import inspect
import io
import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from collections.abc import Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from released import data
from released.models import SAVED

import chronotext

PINNED = Path(__file__).with_name("shapes.txt")
_TYPES = {
    bool: "boolean",
    dict: "object",
    float: "number",
    int: "integer",
    list: "array",
    str: "string",
    type(None): "null",
}
_ANALYSES = "overlaps", "correlations", "shares", "cohorts", "similarity"
_OF_A_CORPUS = "texts", "labels", "dates", "split", "between", "take", "to_dict", "to_table"
_TINY = {"dimensions": 4, "epochs": 2}
_TINY_NETWORK = "--set dimensions=4 --set hidden=2 --set epochs=1 --set embedding_epochs=1"


def general(path, key):
    """Labels, periods and words are data."""
    is_data = path.endswith("neighbours") or re.match("|".join([*data.LABELS, r"\d{4}"]), key)
    return "*" if is_data else key


def keys(path, value):
    yield f"{path}: {_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys(f"{path}.{general(path, key)}", item)
    elif isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)


def columns(path, names):
    return [f"{path} column {general(path, name)}" for name in names]


def members(path, value):
    """A field may become a property, and a class may change its name: neither shows here."""
    if type(value).__module__.startswith("chronotext"):
        for name in _OF_A_CORPUS if isinstance(value, chronotext.Corpus) else dir(value):
            if name.startswith("_") or (isinstance(value, tuple) and hasattr(tuple, name)):
                continue
            member = getattr(value, name)
            yield f"{path}.{name}{'()' if inspect.isroutine(member) else ''}"
            yield from members(f"{path}.{name}", member)
        if hasattr(value, "to_table"):
            yield from columns(f"{path}.to_table()", value.to_table().columns)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from members(f"{path}[{general(path, str(key))}]", item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from members(f"{path}[]", item)


def allowing(lines):
    """With the lines that these satisfy: a pinned null says only that its key is there."""
    lines = set(lines)
    lines |= {re.sub(r": integer$", ": number", line) for line in lines}
    return lines | {re.sub(r": \w+$", ": null", line) for line in lines}


def write_tables():
    """In the working folder."""
    newer = data.newer()
    some = pl.when(pl.int_range(pl.len()) % 3 == 0).then("label")
    thin_year = data.tickets(4, 2018, years=1, seed=5)
    tables = {
        "past": pl.concat([thin_year, data.tickets(800)]),
        "meaning": data.changing_meaning(),
        "several": data.several(),
        "recurring": data.tickets(900, years=6, late=lambda year: year % 2),
        "converging": data.converging(),
        "teams": data.with_teams(),
        "labelled": newer,
        "new": newer.drop("label"),
        "partly": newer.with_columns(label=some),
        "undated": newer.drop("date"),
        "renames": pl.DataFrame({"old": ["billing"], "new": ["finance"]}),
    }
    for name, table in tables.items():
        table.write_csv(f"{name}.csv")


def _json_of(cli, *commands):
    """Each is a name for the lines, then a command."""
    for name, command in commands:
        ran = cli(*command.split(), "--json", "--threads", "1")
        assert ran.returncode == 0, f"{command}: {ran.stderr}"
        yield from keys(f"{name} $", json.loads(ran.stdout))


def _header(text):
    return next(csv.reader(io.StringIO(text)))


def upkeep_commands(cli):
    yield from _json_of(
        cli,
        ("inspect", "inspect past.csv"),
        ("inspect", "inspect partly.csv --text text --label label --date date"),
        ("inspect", "inspect several.csv --label-separator | --date-format %Y-%m-%d"),
        ("inspect", "inspect teams.csv --label label"),
        ("train", "train past.csv -o a.model"),
        ("train", "train undated.csv -o b.model --method plain"),
        ("predict", "predict a.model new.csv -o p.csv --top 2 --explain --min-precision 0.8"),
        ("evaluate", "evaluate a.model labelled.csv --period quarter"),
        ("monitor", "monitor a.model new.csv --period quarter"),
        ("monitor", "monitor a.model partly.csv -o health.html"),
        ("select", "select a.model new.csv -n 20 -o sheet.csv"),
        ("select", "select a.model labelled.csv -n 20 -o again.csv"),
        (
            "update",
            "update a.model labelled.csv -o c.model --label-map renames.csv --retire network",
        ),
        ("info", "info c.model"),
        ("info", "info b.model"),
    )
    for name, file in ("predict", "p.csv"), ("select", "sheet.csv"), ("select", "again.csv"):
        header = _header(Path(file).read_text("utf-8"))
        yield from columns(name, header)
    yield from columns("predict plainly", _header(cli("predict", "a.model", "new.csv").stdout))


def study_commands(cli):
    compare = "compare converging.csv --methods plain,bayes,lr --period year --seeds 2 --fresh"
    yield from _json_of(
        cli,
        ("backtest", "backtest converging.csv --effort quick --horizon 1y"),
        *(
            (f"backtest --study {study}", f"backtest past.csv --study {study} --period year {more}")
            for study, more in {"rolling": "--method plain", "ageing": "", "window": ""}.items()
        ),
        ("profiles", "profiles past.csv --period year"),
        ("compare", compare),
    )
    yield from columns(
        "compare --format csv", _header(cli(*compare.split(), "--format=csv").stdout)
    )


def drift_commands(cli):
    yield from _json_of(
        cli,
        ("drift", "drift past.csv --period year"),
        ("drift", "drift recurring.csv --period year"),
        ("drift", "drift converging.csv --period year"),
        ("drift --analysis similarity", "drift converging.csv --period year --analysis similarity"),
        ("drift", "drift several.csv --period year"),
        *(
            (f"drift --analysis {a}", f"drift past.csv --period year --analysis {a}")
            for a in _ANALYSES
        ),
        ("drift --analysis shares", "drift several.csv --period year --analysis shares"),
        *(
            (
                f"drift --analysis {a} --of",
                f"drift past.csv --period year --analysis {a} --of billing",
            )
            for a in ("shares", "cohorts", "similarity")
        ),
        ("report", "report converging.csv -o report.html --period year --method plain"),
        ("report", "report past.csv -o report.html --period year --method plain"),
    )


def demo_command(cli):
    yield from _json_of(cli, ("demo", "demo"))


def neural_commands(cli):
    embed = "embed meaning.csv -o vectors --period 2y --set dimensions=4 --set epochs=2"
    compare = f"compare past.csv --methods rcnn --embeddings static,linear {_TINY_NETWORK}"
    yield from _json_of(
        cli,
        ("embed", embed),
        ("embed", "embed vectors --word token"),
        ("compare --embeddings", f"{compare} --period year --fresh"),
        (
            "drift --analysis semantic",
            "drift past.csv --period 2y --analysis semantic --per-period 110",
        ),
    )


def python_results(_cli):
    corpus = chronotext.read("past.csv")
    model = chronotext.Classifier(settings={"effort": "quick"}).fit(corpus)
    results = {
        "read": corpus,
        "forecast_": model.forecast_,
        "predict_files": model.predict_files("new.csv", "p.csv"),
        "evaluate": chronotext.evaluate(model, "labelled.csv", period="quarter"),
        "monitor": chronotext.monitor(model, "partly.csv", period="quarter"),
        "select": chronotext.select(model, "new.csv", 20),
        "info": model.partial_fit(chronotext.read("labelled.csv")).info(),
        "backtest": chronotext.backtest(corpus, "plain"),
        "backtest(ageing)": chronotext.backtest(corpus, study="ageing", period="year"),
        "backtest(window)": chronotext.backtest(corpus, study="window", period="year"),
        "compare": chronotext.compare(corpus, "plain,bayes", period="year", keep=False),
        "drift": chronotext.drift(corpus, period="year"),
        **{f"drift({a})": chronotext.drift(corpus, a, period="year") for a in _ANALYSES},
        "drift(similarity, trends)": chronotext.drift(
            "converging.csv", "similarity", period="year"
        ),
        "drift(cohorts, of)": chronotext.drift(corpus, "cohorts", of="billing", period="year"),
        "report": chronotext.report(corpus, method="plain", period="year"),
    }
    for name, result in results.items():
        yield from members(name, result)


def neural_results(_cli):
    embedded = chronotext.embed("meaning.csv", period="2y", word="token", settings=_TINY, threads=1)
    yield from members("embed", embedded)
    shift = chronotext.drift("past.csv", "semantic", period="2y", per_period=110, threads=1)
    yield from members("drift(semantic)", shift)


@contextmanager
def _serving(model, *flags):
    command = [sys.executable, "-m", "chronotext", "serve", model, "--port", "0", "--json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            for line in process.stdout:
                printed += line
                if line.startswith(("{", "}")) and line.rstrip().endswith("}"):
                    break
            yield json.loads(printed)
        finally:
            process.terminate()


def _ask(url, body=None, token="secret"):
    assert url.startswith("http://127.0.0.1:")
    sent = json.dumps(body).encode() if isinstance(body, dict) else body
    request = urllib.request.Request(url, sent, {"Authorization": f"Bearer {token}"})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        reply = opener.open(request, timeout=120)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode()


def server(_cli):
    options = {"explain": True, "top": 2, "min_precision": 0.8}
    text, document = data.TEXTS[0], {"text": data.TEXTS[1], "metadata": {"team": "team a"}}
    requests = [
        ("/predict", "/predict", {"text": text}),
        ("/predict with options", "/predict", document | options),
        ("/predict/batch", "/predict/batch", {"texts": [text] * 60}),
        ("/predict/batch with options", "/predict/batch", {"texts": [text, document]} | options),
        ("/info", "/info"),
        ("/health", "/health", None, "wrong"),
        ("no JSON", "/predict", b"{"),
        ("wrong token", "/predict", {"text": text}, "wrong"),
        ("no such route", "/nowhere"),
        ("wrong verb", "/predict"),
        ("long batch", "/predict/batch", {"texts": [text] * 61}),
        ("unknown field", "/predict", {"text": text, "txet": text}),
    ]
    with _serving(SAVED / "updated.model", "--token", "secret", "--max-batch", "60") as announced:
        yield from keys("serve $", announced)
        url = announced["url"]
        for name, path, *rest in requests:
            status, body = _ask(url + path, *rest)
            yield from keys(f"{name} {status} $", json.loads(body))
        metrics, openapi = _ask(f"{url}/metrics")[1], json.loads(_ask(f"{url}/openapi.json")[1])
    metrics = re.sub(r".*_created\b.*", "", metrics)  # These are the client library's own.
    for name, kind in re.findall(r"^# TYPE (chronotext_\w+) (\w+)", metrics, re.MULTILINE):
        yield f"/metrics {name} is a {kind}"
    for name, labels in re.findall(r"^(chronotext_\w+)(\{.*\})? ", metrics, re.MULTILINE):
        yield f"/metrics {name}"
        yield from (f"/metrics {name} by {label}" for label in re.findall(r'(\w+)="', labels))
    for path, verbs in openapi["paths"].items():
        for verb, operation in verbs.items():
            yield f"/openapi.json {verb} {path} is {operation['operationId']}"
            yield from (f"/openapi.json {verb} {path} {code}" for code in operation["responses"])
    for name, schema in openapi["components"]["schemas"].items():
        yield from (f"/openapi.json schema {name}.{key}" for key in schema["properties"])


# Each with the extra that it needs.
PARTS = {
    upkeep_commands: None,
    study_commands: None,
    drift_commands: None,
    demo_command: None,
    neural_commands: "neural",
    python_results: None,
    neural_results: "neural",
    server: "serve",
}


def lines_of(part, cli):
    write_tables()
    return {f"{part.__name__} | {line}" for line in part(cli)}
