"""The one exception that bad input raises, and the wording that messages share."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """The input cannot be used as it stands. The message gives the cause and the way out."""

    # A message names options by their flags, until `core.spelling` words it for its reader.
    is_worded = False


def require_type(value: object, kind: type, name: str, makers: str) -> None:
    """Refuse an argument that is not the result of an earlier step, and say what makes one."""
    if not isinstance(value, kind):
        raise InputError(
            f"`{name}` takes what {makers} returns, not a {type(value).__name__}. Call that first."
        )


def quote_some(values: Iterable[object], most: int = 3) -> str:
    """List the first few values for a message.

    >>> quote_some(["a", "b", "c", "d"])
    "'a', 'b', 'c', ..."
    """
    first = [str(value) for value in islice(values, most + 1)]
    shown = [repr(text if len(text) <= 60 else text[:57] + "...") for text in first[:most]]
    return ", ".join(shown + ["..."] * (len(first) > most))


def count_of(count: int, noun: str) -> str:
    """Spell a count with its noun.

    >>> count_of(1, "area"), count_of(1200, "area")
    ('1 area', '1,200 areas')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
