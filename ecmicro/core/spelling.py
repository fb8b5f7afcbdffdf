"""How commands, study files and Python each write an option in a message.

A message names an option by its flag, with any value: ``Choose with --class NAME.`` On its way out,
the interface in use rewrites that as ``customer_class=``, or as the key and its table. Where the
interface lacks the option for the file at hand, the advice gives way to what the user can do.
"""

from __future__ import annotations

import difflib
import functools
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from ecmicro.core.errors import InputError
from ecmicro.core.options import Option, Roles, among, require_applicable

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_RENAME = "Rename the column that is meant to {role}."
# These are about one file, so the option of that name for another file is of no use.
FOR_ONE_FILE = {
    "--by": "Keep one place in each file, or call the column of places zone.",
    "--class": "Keep only the rows of one customer class in the file.",
    "--column": _RENAME,
    "--area-column": _RENAME,
    "--weather-column": _RENAME,
    "--crs": "Save the file with its coordinate system, or with lon and lat in degrees.",
    "--decimal": "Save the file with decimal points, and without thousands separators.",
    "--fuel": "Keep only the rows of one fuel in the file.",
    "--heat-content": "Convert the use to therms in the file.",
    "--id-pattern": "Give the file a column area_id that holds the id alone.",
    "--layer": "Save that layer as a file of its own.",
    "--precipitation-unit": "Put the unit in the name of the column, such as precip_mm.",
    "--sheet": "Save that sheet as a file of its own.",
    "--table": "Save that table as a file of its own.",
    "--temperature-unit": "Put the unit in the name of the column, such as tmean_c.",
    "--timezone": "Give the times in local time.",
    "--unit": "Put the unit in the name of the column, such as usage_kwh or tmean_c.",
}
IN_PLACE_OF = FOR_ONE_FILE | {
    "--areas": "Give the data by zone or by area id, which needs no locations.",
    "--first-month": "Leave the other months out of the input.",
}

_QUOTED = r"(?<!\w)'[^']*'"
_PAIR = r"[a-zA-Z_]+=.+?(?=$|[,;.](?:\s|$)| (?:if|to|with|or|--|\()(?:\s|\w))"
_LITERAL = r"[A-Z]{2,}\b|[.,](?=\s|$)|\d[\d.]*(?<!\.)|\w+/\w+"
MENTION = re.compile(
    rf"{_QUOTED}|(?<![^\s(])(?P<flag>--[a-z][a-z-]*)(?![\w-]|\.\w)"
    rf"(?: (?P<value>{_PAIR}|{_LITERAL})|(?P<word> [a-z]+\b))?"
)
_SENTENCE_END = re.compile(r"(?<=\S\.) (?=[A-Z])")


class Interface(ABC):
    """One way of giving options, with those that it has."""

    def __init__(self, options: Iterable[Option]) -> None:
        self.options = {option.path: option for option in options}

    @abstractmethod
    def spell(self, option: Option, value: str = "") -> str:
        """Write an option, with a value as a command would take it."""

    def worded(self, message: str, scope: Iterable[Option] = ()) -> str:
        """Rewrite the flags in a message. ``scope`` has the options for the file at hand."""
        at_hand = [self.options[each.path] for each in scope if each.path in self.options]
        cause, *rest = (self._sentence(text, at_hand) for text in _SENTENCE_END.split(message))
        # The first sentence has the cause, so it stays.
        sentences = [*filter(None, cause), *(remedy or text for text, remedy in rest)]
        return " ".join(dict.fromkeys(sentences))

    def _sentence(self, text: str, at_hand: list[Option]) -> tuple[str, str]:
        """Return a sentence rewritten, and a remedy to stand for it if it advises in vain."""
        remedies = []

        def rewritten(mention: re.Match[str]) -> str:
            flag, value, word = mention["flag"], mention["value"] or "", mention["word"] or ""
            if not flag:
                return mention[0]
            anywhere = () if flag in FOR_ONE_FILE else self.options.values()
            if not (option := find(flag, at_hand) or find(flag, anywhere)):
                role = value.partition("=")[0] if "=" in value else "its role"
                remedies.append(
                    IN_PLACE_OF.get(flag, "").format(role=role.replace("ROLE", "its role"))
                )
                return flag[2:].replace("-", " ") + word
            if word.strip() in option.choices:
                value, word = word.strip(), ""
            return self.spell(option, "false" if flag == option.negative else value) + word

        return MENTION.sub(rewritten, text), next(filter(None, remedies), "")


class Flags(Interface):
    """A command."""

    def spell(self, option: Option, value: str = "") -> str:
        if option.negative and value == "false":
            return option.negative
        return f"{option.dashed} {value}".strip()


class Keys(Interface):
    """A study file."""

    def spell(self, option: Option, value: str = "") -> str:
        role, equals, name = _pair(value)
        shown = f'{{ {role} = "{name}" }}' if equals else _literal(value)
        table = "[attributes]" if option.table == "attributes" else option.table
        return f"`{option.name}{f' = {shown}' if shown else ''}`" + f" under [{table}]" * bool(
            table
        )


class Keywords(Interface):
    """A function."""

    def spell(self, option: Option, value: str = "") -> str:
        role, equals, name = _pair(value)
        shown = f'{{"{role}": "{name}"}}' if equals else _literal(value).replace("false", "False")
        return f"`{option.keyword or option.name}={shown}`"


def _pair(value: str) -> tuple[str, str, str]:
    """Split ``role=name``, and take off the quotes that a shell needs."""
    role, equals, name = value.partition("=")
    quoted = len(name) > 1 and name[0] == name[-1] == "'"
    return role, equals, name[1:-1].replace("""'"'"'""", "'") if quoted else name


def _literal(value: str) -> str:
    """Quote a word, and leave out one that only stands for a value, such as NAME."""
    if value.isupper() or not value:
        return ""
    return value if re.fullmatch(r"\d[\d.]*|false", value) else f'"{value}"'


def find(flag: str, options: Iterable[Option]) -> Option | None:
    """Return the option that a message means by a flag."""
    options = list(options)
    exact = [each for each in options if flag in (each.dashed, each.negative)]
    by_name = [each for each in options if flag[2:].replace("-", "_") == each.name]
    roles = [each for each in options if each.type == Roles and flag.endswith("-column")]
    return next(iter(exact + by_name + roles), None)


_INTERFACE: ContextVar[Interface | None] = ContextVar("interface", default=None)


@contextmanager
def speaking(interface: Interface) -> Iterator[None]:
    """Word the errors in this block for an interface."""
    token = _INTERFACE.set(interface)
    try:
        with about(interface.options.values()):
            yield
    finally:
        _INTERFACE.reset(token)


@contextmanager
def about(*scope: Iterable[Option]) -> Iterator[None]:
    """Say which options serve the files that this block reads. The innermost block counts."""
    try:
        yield
    except InputError as error:
        if (interface := _INTERFACE.get()) and not error.is_worded:
            error.args, error.is_worded = (interface.worded(str(error), among(scope)),), True
        raise


def takes(
    *declared: Iterable[Option], passes_on: Iterable[str] = ()
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Make a public function refuse what a command would, and word its errors for Python.

    ``passes_on`` names the keywords that it gathers with ``**``.
    """

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        signature = inspect.signature(function)
        named = [p.name for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        known = [*named, *passes_on]
        own = {o.keyword or o.name: o for o in reversed(among(declared))}
        own = {name: option for name, option in own.items() if name in known}
        others = [Option(name, object) for name in known if name not in own]
        python = Keywords([*own.values(), *others])

        @functools.wraps(function)
        def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
            if len(named) < len(signature.parameters):
                _require_known(function.__name__, keywords, known)
            if _INTERFACE.get():
                # The caller's interface has checked the options, and words the errors.
                return function(*arguments, **keywords)
            passed = dict(zip(signature.parameters, arguments, strict=False)) | keywords
            given = {option.path: passed.get(name) for name, option in own.items()}
            with speaking(python):
                for option in own.values():
                    option.require_within_bounds(given[option.path], python.spell(option))
                require_applicable(own.values(), given, python.spell)
                return function(*arguments, **keywords)

        return checked

    return decorate


def _require_known(function: str, keywords: Iterable[str], known: list[str]) -> None:
    for name in (each for each in keywords if each not in known):
        close = difflib.get_close_matches(name.lower(), known, 1)
        hint = f"Did you mean `{close[0]}=`?" if close else f"It takes {', '.join(known)}."
        raise InputError(f"{function} has no keyword `{name}=`. {hint}")
