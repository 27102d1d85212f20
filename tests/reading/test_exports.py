"""Files in the shapes that trackers, help desks and labelling tools export."""

import json
import warnings

import polars as pl
import pytest
from planted import stream

from chronotext import ChronotextError
from chronotext._utils.errors import ChronotextWarning

ROWS = stream(40, noise=0).rows()
LONG = "and then somebody wrote a good deal more than the customer ever did, " * 3


def jira(n, date, label, text):
    return {
        "Summary": text[:15],
        "Issue id": 1000 + n,
        "Issue Type": label,
        "Status": "Done" if n % 2 else "Open",
        "Project description": "All the things that we do here",
        "Updated": "2022-01-01",
        "Created": date,
        "Votes": n % 2,
        "Labels": "triage" if n == 3 else None,
        "Description": text if n % 3 else None,
        "Comment": f"{n} {LONG}",
        "Parent summary": "The epic",
    }


def jira_api(n, date, label, text):
    document = {"type": "doc", "content": [{"content": [{"type": "text", "text": text}]}]}
    fields = {
        "parent": {"fields": {"summary": f"Epic {n}", "issuetype": {"name": "Epic"}}},
        "issuetype": {"description": "A problem that impairs the product", "name": label},
        "status": {"statusCategory": {"name": "Done" if n % 2 else "To Do"}},
        "created": date,
        "description": document,
        "summary": text[:15],
        "comment": {"comments": [{"body": f"{n} {LONG}", "created": "2022-01-01"}]},
    }
    return {"key": f"AB-{n}", "fields": fields}


def service_desk(n, date, label, text):
    return {
        "number": f"INC{n:05}",
        "sys_updated_on": "2022-01-01",
        "opened_at": date,
        "short_description": text[:30],
        "description": text if n % 2 else None,
        "caller": "Ann" if n % 2 else "Bob",
        "state": "Closed" if n % 3 else "Open",
        "assignment_group": label,
        "sys_class_name": "incident",
        "close_notes": f"{n} {LONG}",
    }


def github(n, date, label, text):
    return {
        "title": text[:15],
        "user": {"login": "ann", "type": "User" if n % 2 else "Bot"},
        "labels": [{"id": 7, "name": label, "default": True, "description": LONG}],
        "locked": n % 2 == 0,
        "milestone": {"title": "v1", "description": LONG, "created_at": "2019-01-01"},
        "comments": n % 5,
        "created_at": date,
        "body": text,
    }


def label_studio(n, date, label, text):
    def results(choice):
        return [{"result": [{"value": {"choices": [choice]}, "type": "choices"}], "lead_time": 2.5}]

    return {
        "predictions": results("a"),
        "annotations": results(label),
        "data": {"review": text, "date": date},
        "total_annotations": 1 + n % 2,
        "created_at": "2022-01-01",
    }


def crowd_work(n, date, label, text):
    return {
        "Title": "Classify this text",
        "Description": "Read the text and choose the best topic for it",
        "CreationTime": date,
        "Input.text": text,
        "multi_label": False,
        "Answer.category.label": label,
    }


def vulnerabilities(n, date, label, text):
    weakness = {"lang": "en", "value": f"CWE-{ord(label)}"}
    record = {
        "published": date,
        "descriptions": [{"lang": "en", "value": text}],
        "weaknesses": [{"type": "Primary" if n % 2 else "Secondary", "description": [weakness]}],
        "references": [{"tags": ["Patch" if n % 2 else "Exploit"]}],
    }
    return {"cve": record}


def records_of(export):
    return [export(n, str(date), label, text) for n, (date, label, text) in enumerate(ROWS)]


@pytest.mark.parametrize(
    ("export", "text", "label"),
    [
        (jira, "Summary+Description", "Issue Type"),
        (service_desk, "short_description+description", "assignment_group"),
        (crowd_work, "Input.text", "Answer.category.label"),
        (
            jira_api,
            "fields.summary+fields.description.content.content.text",
            "fields.issuetype.name",
        ),
        (github, "title+body", "labels"),
        (label_studio, "data.review", "annotations.result.value.choices"),
        (vulnerabilities, "cve.descriptions.value", "cve.weaknesses.description.value"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_columns_that_a_person_would_choose(read, export, text, label, order):
    records = [dict([*record.items()][::order]) for record in records_of(export)]
    with warnings.catch_warnings(action="ignore", category=ChronotextWarning):
        if export in (jira, service_desk, crowd_work):
            corpus = read(pl.DataFrame(records).write_csv())
        else:
            corpus = read(json.dumps(records), "a.json")
    assert ("+".join(corpus.read_options.text), corpus.read_options.label) == (text, label)
    assert corpus.dates == [date for date, _, _ in ROWS]
    pairs = zip(corpus.labels, (label for _, label, _ in ROWS), strict=True)
    assert len(set(pairs)) == len(corpus.label_sets.names) == 3


def test_two_usual_names_for_the_label_are_a_guess(read):
    table = stream(40).rename({"label": "Tags"}).with_columns(Type=pl.col("Tags").reverse())
    with pytest.warns(ChronotextWarning, match='could be "Tags", or else "Type"'):
        read(table.write_csv())


@pytest.mark.parametrize(
    "wrap",
    [
        lambda issues: {"data": {"repository": {"issues": {"nodes": issues}}}},
        lambda issues: {"desc": "", "labels": [], "actions": [{"id": 1}] * 99, "cards": issues},
    ],
)
def test_records_are_found_in_what_wraps_them(read, wrap):
    assert len(read(json.dumps(wrap(records_of(github))), "a.json")) == len(ROWS)


def test_a_record_in_a_file_of_its_own_is_not_its_comments(read):
    issue = records_of(github)[0] | {"comments": [{"body": "Thanks"}, {"body": "Done"}]}
    assert read(json.dumps(issue, indent=1), "a.json").labels == [ROWS[0][1]]


def test_a_path_leads_through_lists_and_through_json_in_a_cell(read):
    cell = json.dumps([{"value": {"choices": ["a", "b"]}}, {"value": {"choices": ["c"]}}])
    content = pl.DataFrame({"text": ["one", "two"], "result": [cell, "[]"]}).write_csv()
    assert read(content, label="result.value.choices").labels == [["a", "b", "c"], None]
    assert read(content, label="result.1.value").labels == ["c", None]
    answer = json.dumps([{"content": json.dumps({"queue": "a"})}])
    assert read(
        pl.DataFrame({"text": "one", "r": answer}).write_csv(), label="r.0.content.queue"
    ).labels == ["a"]
    assert read(content, label="result").labels == [["a", "b", "c"], []]
    with pytest.raises(ChronotextError, match=r'one of "result.value.choices"'):
        read(content, label="result.choices")


@pytest.mark.parametrize("cells", [["12", "7"], ["yes", "no"], ['{"a": "some words here"}'] * 2])
def test_what_is_never_text(read, cells):
    with pytest.raises(ChronotextError, match="no column holds text"):
        read(pl.DataFrame({"label": ["a", "b"], "comments": cells}).write_csv())


def test_counters_are_no_labels(read):
    counters = {name: pl.int_range(pl.len()) % 3 for name in ("label_count", "votes", "annotator")}
    assert read(stream(40).drop("label").with_columns(**counters).write_csv()).labels == [None] * 40
