"""What `monitor` found, as a page."""

from chronotext._monitoring.health import Health
from chronotext._report.page import Item, Page, Part
from chronotext._utils.results import Table


def health_page(health: Health, model: str, data: str) -> Page:
    words = [(each.word, each.documents) for each in health.unseen_words[:15]]
    contents: dict[str, list[Item]] = {
        "The score": [*health.score_charts(), health.period_table()],
        "Words": [
            *health.word_charts(),
            Table("The commonest unseen words", ("word", "documents"), words),
        ],
        "Labels": [health.share_chart(), health.share_table()],
        "New topics": [health.topic_table()],
    }
    parts = [
        Part(heading, filled)
        for heading, items in contents.items()
        if (filled := [item for item in items if not isinstance(item, Table) or item.rows])
    ]
    return Page(f"Health of {model}", f"Judged on {data}", health.summary(), parts)
