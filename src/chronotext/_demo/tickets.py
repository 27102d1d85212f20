"""Generated help-desk tickets, 2019 to 2024, with three kinds of drift planted in them."""

import datetime
import random
from math import inf

import polars as pl

FIRST_DAY, YEARS = datetime.date(2019, 1, 1), 6
PLANTED = (
    'new words: products come and go, such as "passkey" in 2023 and "fax machine" until 2021',
    "label shares: network tickets grow from a tenth to a third, and hardware tickets dwindle",
    'words that change label: "token" moves from hardware to accounts, "portal" from accounts '
    'to billing, "cloud" from network to billing and "dock" from hardware to network',
)

# Each queue's share of the tickets on the first day and on the last.
_SHARES = {
    "hardware": (0.4, 0.15),
    "accounts": (0.25, 0.25),
    "billing": (0.25, 0.27),
    "network": (0.1, 0.33),
}
# What each queue's tickets are about, and from which year until which.
_TOPICS = {
    "hardware": {
        "laptop": (-inf, inf),
        "printer": (-inf, inf),
        "monitor": (-inf, inf),
        "fax machine": (-inf, 2021),
        "token": (-inf, 2022.7),
        "dock": (-inf, 2023.1),
        "webcam": (2020.2, inf),
        "headset": (2022, inf),
        "e-ink badge": (2024.1, inf),
    },
    "accounts": {
        "password": (-inf, inf),
        "login": (-inf, inf),
        "security question": (-inf, 2021.5),
        "portal": (-inf, 2022.9),
        "token": (2022.7, inf),
        "authenticator": (2021.5, inf),
        "passkey": (2023.3, inf),
        "face unlock": (2024.3, inf),
    },
    "billing": {
        "invoice": (-inf, inf),
        "refund": (-inf, inf),
        "cheque": (-inf, 2021),
        "portal": (2022.9, inf),
        "cloud": (2023, inf),
        "subscription": (2021, inf),
        "wallet": (2024, inf),
    },
    "network": {
        "wifi": (-inf, inf),
        "router": (-inf, inf),
        "modem": (-inf, 2021),
        "cloud": (-inf, 2023),
        "VPN": (2020.2, inf),
        "dock": (2023.1, inf),
        "mesh": (2024.2, inf),
    },
}
_SYMPTOMS = {
    "hardware": ("It makes a grinding noise.", "The casing is cracked.", "It gets very hot."),
    "accounts": ("I am locked out.", "It says access denied.", "My profile has vanished."),
    "billing": ("We were charged twice.", "The amount is wrong.", "Finance needs a receipt."),
    "network": ("The connection keeps dropping.", "Pages time out.", "The signal is weak."),
}
_OPENINGS = (
    "Hello,",
    "Hi team,",
    "Good morning,",
    "Urgent:",
    "Sorry to bother you, but",
    "Once again",
)
_COMPLAINTS = (
    "the {} has not worked since {}.",
    "I have had trouble with my {} since {}.",
    "something is wrong with the {}, as of {}.",
    "could you look at our {} before {}?",
    "nobody here can use the {}, and we need it by {}.",
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "the weekend")
_CLOSINGS = ("Thanks.", "Please help.", "Call me back.", "No rush.", "I am in all day.", "")
_SYMPTOM_SHARE = 0.3  # This share of the tickets names a symptom that gives the queue away.
_MISROUTED_SHARE = 0.04


def generate_tickets(count: int = 12_000, seed: int = 0) -> pl.DataFrame:
    """Return a table with the columns date, label and text, oldest first."""
    generator = random.Random(seed)
    rows = [_ticket(index / count, generator) for index in range(count)]
    return pl.DataFrame(rows, schema=["date", "label", "text"], orient="row")


def _ticket(progress: float, generator: random.Random) -> tuple[datetime.date, str, str]:
    year, queues = FIRST_DAY.year + YEARS * progress, list(_SHARES)
    shares = [first + (last - first) * progress for first, last in _SHARES.values()]
    [queue] = generator.choices(queues, shares)
    topics = [topic for topic, (since, until) in _TOPICS[queue].items() if since <= year < until]
    topic = generator.choice(topics)
    parts = (
        generator.choice(_OPENINGS),
        generator.choice(_COMPLAINTS).format(topic, generator.choice(_DAYS)),
        generator.choice(_SYMPTOMS[queue]) if generator.random() < _SYMPTOM_SHARE else "",
        generator.choice(_CLOSINGS),
    )
    label = generator.choice(queues) if generator.random() < _MISROUTED_SHARE else queue
    date = FIRST_DAY + datetime.timedelta(int(progress * YEARS * 365.3))
    return date, label, " ".join(filter(None, parts))
