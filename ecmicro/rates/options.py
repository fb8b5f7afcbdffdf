"""The options of the rate design."""

from pathlib import Path

from ecmicro.core.errors import InputError
from ecmicro.core.options import Files, Names, Option, Options
from ecmicro.io.options import columns


def _shares(words: list[str]) -> dict[str, float]:
    """Read baseline shares as a command takes them.

    >>> _shares(["0.55", "winter/electric=65%"])
    {'all': 0.55, 'winter/electric': 0.65}
    """
    shares = {}
    for word in words:
        name, _, number = word.rpartition("=")
        try:
            share = float(number.rstrip("%")) / (100 if "%" in number else 1)
        except ValueError:
            raise InputError(f"{word!r} is not a share. Write 0.55, or winter=0.6.") from None
        shares[name.strip() or "all"] = share
    return shares


def require_range(allowed: tuple[float, float] | None) -> None:
    """Refuse an allowed range whose ends are out of order."""
    if allowed and allowed[0] >= allowed[1]:
        raise InputError("The allowed range runs from low to high, such as 0.5 to 0.6.")


RATES = Options(
    "rates",
    Option("tariff", Path, "The present tariff.", "TOML"),
    Option(
        "baseline_share",
        float | dict[str, float],
        "Such as 0.55, or winter/electric=0.65.",
        "S",
        required=True,
        study_default=0.55,
        above=0,
        at_most=2,
        from_words=_shares,
    ),
    Option("schedule", Names, "The tariff's rate schedule, if the bills have several."),
    Option(
        "rule",
        str,
        "A share of average use, or a quantile of all energy.",
        default="average",
        choices=("average", "quantile"),
    ),
    Option(
        "allowed",
        tuple[float, float],
        "Flag other shares of average use.",
        "LOW HIGH",
        at_least=0,
        at_most=2,
        check="rates.options:require_range",
    ),
    Option(
        "target_revenue", float, "Over the bills' period; by default the present.", "R", above=0
    ),
    Option(
        "adjust",
        str,
        "Scale all tiers, the upper ones, or the fixed charge.",
        default="tiers",
        choices=("tiers", "upper", "fixed"),
    ),
    Option(
        "cap", float, "A group's largest yearly rise in the phase-in.", "S", 0.1, above=0, at_most=1
    ),
    Option("present_zones", str, "The present tariff's zones, if others.", "CSV"),
    Option(
        "spread",
        float,
        "For area totals: homes' sd over their mean.",
        "CV",
        0.6,
        above=0,
        at_most=3,
    ),
    # A command is given the files that a study takes from its own earlier stages.
    Option(
        "normalised", Path, "From forecast, for allowances in normal weather.", "CSV", key=False
    ),
    Option("projections", Path, "From project, for the drift with climate.", "CSV", key=False),
    Option("normalise", bool, default=False, flag=False),
    # A study can design rates on other bills than it draws zones from.
    Option("bills", Files, flag=False),
    columns("", flag=False, needs=("bills",)),
    Option("first_month", str, flag=False),
    Option("last_month", str, flag=False),
)
