"""The report in a real browser."""

import pytest
from drifting import corpus_of, stream, tickets

import chronotext

MARKUP = "</script><img src=x onerror='window.ran=1'>\"&amp;"
NAMES = {"hardware": MARKUP, "accounts": "账户", "billing": "constructor"}
ALL_DRAWN = """() => [...document.querySelectorAll(".chart")].every(
    (chart) => chart.dataset.drawn == chart.clientWidth)"""


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    rows = [
        (date, NAMES[label], text.replace("chat", "chat <b>bold</b>"))
        for date, label, text in stream(tickets, 1200)
        if date.year != 2004
    ]
    path = tmp_path_factory.mktemp("report") / "report.html"
    chronotext.report(corpus_of(rows), path, method="plain", title=MARKUP)
    page = browser.new_page(viewport={"width": 900, "height": 800})
    page.set_default_timeout(120_000)
    page.faults = []
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(error))
    page.on("request", lambda sent: sent.url == path.as_uri() or page.faults.append(sent.url))
    page.goto(path.as_uri())
    page.wait_for_function(ALL_DRAWN)
    return page


def choose(page, label):
    page.select_option("select", label=label)
    page.get_by_role("heading", name=f"Share of {label}").wait_for()
    page.wait_for_function(ALL_DRAWN)
    return page.locator(".chosen .role-mark path").evaluate_all("all => all.map(p => p.outerHTML)")


def test_every_chart_is_drawn_without_an_error_or_a_request(page):
    count = "all => all.map((chart) => chart.querySelectorAll('.role-mark path').length)"
    marks = page.locator(".chart").evaluate_all(count)
    assert len(marks) >= 18
    assert min(marks) >= 3
    assert all(page.locator("figcaption").all_inner_texts())
    assert page.faults == []


def test_choosing_a_label_redraws_its_charts(page):
    first, second = choose(page, "账户"), choose(page, "constructor")
    assert first != second
    assert page.locator(".chosen .chart svg").count() == 4
    assert "Top terms of constructor" in page.inner_text(".chosen")
    assert page.faults == []


def test_markup_stays_text(page):
    choose(page, MARKUP)
    assert page.inner_text("h1") == page.title() == MARKUP
    assert "chat <b>bold</b>" in page.inner_text("main")
    page.locator('.role-mark path[aria-label*="onerror"]').first.hover(force=True)
    assert "<img src=x" in page.inner_text("#vg-tooltip-element")
    assert page.locator("img, b").count() == 0
    assert page.evaluate("window.ran") is None
    assert page.faults == []


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function(ALL_DRAWN)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.faults == []
