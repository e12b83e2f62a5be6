"""Classification of sport names. Each app has its own spelling, so these match word stems."""

import re

FOOT_SPORT = re.compile(r"(?i)run|walk|hik|jog|trek|mountaineer|snowsho|orienteer")
CYCLING = re.compile(r"(?i)^(?!.*motor).*(cycl|bik|ride|mtb)")
SWIMMING = re.compile(r"(?i)swim")


def is_on_foot(sport: str | None) -> bool:
    return bool(FOOT_SPORT.search(sport or ""))


def is_cycling(sport: str | None) -> bool:
    return bool(CYCLING.search(sport or ""))


def is_swimming(sport: str | None) -> bool:
    return bool(SWIMMING.search(sport or ""))


def is_same_sport(first: str, second: str) -> bool:
    """Return whether two names, as different apps spell them, stand for one kind of sport."""
    is_same_kind = any(
        pattern.search(first) and pattern.search(second) for pattern in (FOOT_SPORT, CYCLING, SWIMMING)
    )
    return is_same_kind or first.casefold() == second.casefold()
