"""Sizes past which input is refused at once. Each is well above what users bring."""

from ecmicro.core.errors import InputError

MOST_AREAS = 500_000
MOST_MONTHS = 1_200
MOST_PANEL_CELLS = 120_000_000
MOST_PREDICTION_CELLS = 50_000_000
MOST_ARCHIVE_EXPANSION = 200
# Bills have no limit: past this much memory they go to a temporary file.
MEMORY_GB = 2.0


def require_at_most(count: int, limit: int, things: str, remedy: str) -> None:
    """Refuse ``count`` things when that is over ``limit``."""
    if count > limit:
        raise InputError(f"{count:,} {things} is over the limit of {limit:,}. {remedy}")
