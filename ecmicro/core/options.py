"""The declaration of an analysis's options, from which flags, study keys and the manifest derive.

Nothing here is heavy, and no package's ``options.py`` may be: ``--help`` imports them all.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, get_origin

from ecmicro.core.errors import InputError

Names = list[str]
Files = list[Path]
Roles = dict[str, str]
Years = tuple[int, int]


@dataclass(frozen=True)
class Option:
    """One option.

    Attributes
    ----------
    name
        Its key in the study file and, unless ``keyword`` differs, its keyword in Python.
    type
        Such as ``int``, ``Path`` or ``list[str]``. One value may stand for a list of one.
    help, metavar
        For ``--help``, which adds the default. ``metavar`` is the word for the value.
    default
        What the function takes. A test holds the two together.
    required, study_default
        Whether commands need it, and what a study takes where the function has no default.
    flag
        By default the name, with dashes. ``False`` if commands lack it.
    key
        ``False`` if study files lack it.
    negative
        The flag that turns a switch off.
    choices
        The words that it takes, in any case.
    at_least, above, at_most
        The bounds of a number, or of each of several. `off` may lie outside them.
    check
        For a rule that the above cannot state: ``module:function`` within this package, which
        refuses a bad value, in place of ``choices``. It is imported only when a value is given.
    needs, excludes
        It can act only with all of the first, and with none of the second: options of its table.
    when
        Another option of its table, and the values of that with which this one can act.
    off
        A value that asks for nothing, and so applies anywhere.
    from_words
        Turns the words given to a repeated flag into a value of ``type``.
    table
        The table of the study file. `Options` sets it.
    """

    name: str
    type: Any
    help: str = ""
    metavar: str = ""
    default: Any = None
    required: bool = False
    study_default: Any = None
    flag: str | bool = True
    key: bool = True
    keyword: str = ""
    negative: str = ""
    choices: tuple[str, ...] = ()
    at_least: float = -math.inf
    above: float = -math.inf
    at_most: float = math.inf
    check: str = ""
    needs: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    off: Any = None
    from_words: Callable[[list[str]], Any] | None = None
    table: str = ""

    @property
    def path(self) -> str:
        """Its one name among all options, such as ``usage.sheet``."""
        return f"{self.table}.{self.name}".removeprefix(".")

    @property
    def dashed(self) -> str:
        """Its flag, or what that would be."""
        return self.flag if isinstance(self.flag, str) else "--" + self.name.replace("_", "-")

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is list

    @property
    def names_files(self) -> bool:
        return self.type in (Path, Files)

    def is_asked_by(self, value: Any) -> bool:
        """Say whether a value asks for anything.

        >>> Option("lags", int).is_asked_by(0), Option("indices", Names).is_asked_by([])
        (True, False)
        >>> Option("test", bool, default=True).is_asked_by(False)
        True
        """
        if self.type is bool and value is not None:
            return bool(value) is not self.default
        if isinstance(value, str | list | tuple | dict):
            return len(value) > 0
        return value is not None and not (self.off is not None and value == self.off)

    def require_within_bounds(self, value: Any, spelled: str) -> None:
        """Refuse a number that is out of bounds or not finite, alone or among several."""
        value = [*value.values()] if isinstance(value, Mapping) else value
        for each in value if isinstance(value, list | tuple) else [value]:
            number: Any = each
            if not isinstance(each, Real) or number == self.off:
                continue
            if not (self.at_least <= number <= self.at_most and self.above < number < math.inf):
                is_percentage = self.at_most < 5 <= number <= 100
                hint = f" Write a share, such as {number / 100:g}." if is_percentage else ""
                raise InputError(f"{spelled} must be {self._bounds}, not {number}.{hint}")

    @property
    def _bounds(self) -> str:
        named = {"at least": self.at_least, "above": self.above, "at most": self.at_most}
        ends = {words: f"{end:,.12g}" for words, end in named.items() if math.isfinite(end)}
        text = " and ".join(f"{words} {end}" for words, end in ends.items()) or "a finite number"
        if ends.keys() == {"at least", "at most"}:
            text = "from {} to {}".format(*ends.values())
        return text if self.off in (None, self.at_least) else f"{self.off} or {text}"


class Options:
    """The options of one analysis. Several analyses can share a table of the study file."""

    def __init__(self, table: str, *options: Option) -> None:
        self.table = table
        self._by_name = {option.name: replace(option, table=table) for option in options}

    def __iter__(self) -> Iterator[Option]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Option:
        return self._by_name[name]


def among(groups: Iterable[Iterable[Option]]) -> list[Option]:
    """Return the options of several declarations, each once."""
    return list({option.path: option for group in groups for option in group}.values())


def pairs(words: Iterable[str]) -> dict[str, str]:
    """Read words of the form ROLE=NAME.

    >>> pairs(["month=Bill date", "usage=kWh"])
    {'month': 'Bill date', 'usage': 'kWh'}
    """
    chosen = {}
    for word in words:
        role, equals, name = word.partition("=")
        if not equals:
            raise InputError(f"{word!r} should be ROLE=NAME, such as month={word}.")
        chosen[role.strip()] = name.strip()
    return chosen


def require_applicable(
    options: Iterable[Option], given: Mapping[str, Any], spell: Callable[[Option, str], str]
) -> None:
    """Refuse an option that is given where it cannot act, so that none is ever ignored.

    Parameters
    ----------
    options
        Those at hand. A condition on any other counts as met.
    given
        Values by `Option.path`.
    spell
        How the interface writes an option, with any value.

    Examples
    --------
    >>> options = Options("", Option("keep", int, needs=("select",)), Option("select", str))
    >>> require_applicable(options, {"keep": 3}, lambda option, value: option.dashed)
    Traceback (most recent call last):
    ecmicro.core.errors.InputError: --keep has no effect without --select. ...
    """
    options = list(options)
    asked = [option for option in options if option.is_asked_by(given.get(option.path))]
    for option in asked:
        for other in (each for each in options if each.table == option.table):
            own, others = (spell(o, "false" if o.default is True else "") for o in (option, other))
            if other.name in option.needs and other not in asked:
                raise without_effect(own, [others])
            if other.name in option.excludes and other in asked:
                raise InputError(f"{own} has no effect with {others}. Choose one of them.")
            if option.when[:1] == (other.name,):
                chosen = str(given.get(other.path) or other.default).strip().lower()
                if chosen in other.choices and chosen not in option.when[1:]:
                    raise InputError(
                        f"{own} has no effect with {spell(other, chosen)}. Leave it out, or use "
                        f"{' or '.join(option.when[1:])}."
                    )


def without_effect(option: str, needed: Iterable[str]) -> InputError:
    """Return the error for an option that is given without any of those that it needs."""
    return InputError(
        f"{option} has no effect without {' or '.join(needed)}. Add that, or leave it out."
    )


SEED = Option(
    "seed", int, "The same seed gives the same results.", default=0, at_least=0, at_most=2**32 - 1
)
