"""Names as users give them: of zones, and of columns."""

from collections.abc import Iterable
from typing import Any


def sorted_zones(zones: Iterable[Any]) -> list[Any]:
    """Return the distinct labels in order, with 2 before 10 even if they are text."""
    return sorted(set(zones), key=lambda zone: str(zone).zfill(12))


def as_names(names: str | Iterable[str]) -> list[str]:
    """Return one column's name, or several, as a list without repeats."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
