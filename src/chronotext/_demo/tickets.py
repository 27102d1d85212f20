"""Generated help-desk tickets, 2019 to 2024, with three kinds of drift planted in them."""

import datetime
import random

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
# What tickets are about: the thing, the year from which, and the year until which.
_THINGS = {
    "hardware": (
        ("laptop", 0, 9999), ("printer", 0, 9999), ("monitor", 0, 9999), ("fax machine", 0, 2021),
        ("token", 0, 2022.7), ("dock", 0, 2023.1), ("webcam", 2020.2, 9999),
        ("headset", 2022, 9999), ("e-ink badge", 2024.1, 9999),
    ),
    "accounts": (
        ("password", 0, 9999), ("login", 0, 9999), ("security question", 0, 2021.5),
        ("portal", 0, 2022.9), ("token", 2022.7, 9999), ("authenticator", 2021.5, 9999),
        ("passkey", 2023.3, 9999), ("face unlock", 2024.3, 9999),
    ),
    "billing": (
        ("invoice", 0, 9999), ("refund", 0, 9999), ("cheque", 0, 2021), ("portal", 2022.9, 9999),
        ("cloud", 2023, 9999), ("subscription", 2021, 9999), ("wallet", 2024, 9999),
    ),
    "network": (
        ("wifi", 0, 9999), ("router", 0, 9999), ("modem", 0, 2021), ("cloud", 0, 2023),
        ("VPN", 2020.2, 9999), ("dock", 2023.1, 9999), ("mesh", 2024.2, 9999),
    ),
}  # fmt: skip
_TELLING = {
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
_TROUBLES = (
    "the {} has not worked since {}.", "I have had trouble with my {} since {}.",
    "something is wrong with the {}, as of {}.", "could you look at our {} before {}?",
    "nobody here can use the {}, and we need it by {}.",
)  # fmt: skip
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "the weekend")
_CLOSINGS = ("Thanks.", "Please help.", "Call me back.", "No rush.", "I am in all day.", "")
_TELLING_SHARE, _MISROUTED_SHARE = 0.3, 0.04


def generate_tickets(count: int = 12_000, seed: int = 0) -> pl.DataFrame:
    """The columns date, label and text, oldest first."""
    chance = random.Random(seed)
    rows = [_ticket(index / count, chance) for index in range(count)]
    return pl.DataFrame(rows, schema=["date", "label", "text"], orient="row")


def _ticket(progress: float, chance: random.Random) -> tuple[datetime.date, str, str]:
    year, queues = FIRST_DAY.year + YEARS * progress, list(_SHARES)
    shares = [first + (last - first) * progress for first, last in _SHARES.values()]
    [queue] = chance.choices(queues, shares)
    thing = chance.choice(
        [thing for thing, since, until in _THINGS[queue] if since <= year < until]
    )
    parts = (
        chance.choice(_OPENINGS),
        chance.choice(_TROUBLES).format(thing, chance.choice(_DAYS)),
        chance.choice(_TELLING[queue]) if chance.random() < _TELLING_SHARE else "",
        chance.choice(_CLOSINGS),
    )
    label = chance.choice(queues) if chance.random() < _MISROUTED_SHARE else queue
    date = FIRST_DAY + datetime.timedelta(int(progress * YEARS * 365.3))
    return date, label, " ".join(filter(None, parts))
