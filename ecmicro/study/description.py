"""What a study file or a command asks for, checked against the declared options."""

import datetime
import difflib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ecmicro.core.errors import InputError
from ecmicro.core.options import SEED, Files, Names, Option, Options, Years, among
from ecmicro.core.spelling import Keys
from ecmicro.io.files import PathLike, read_toml
from ecmicro.io.options import ATTRIBUTES
from ecmicro.study.stages import STAGES

FORMAT = 1
TOP_LEVEL = Options(
    "",
    Option("format", int, default=FORMAT),
    Option("title", str, default="Microclimate zones"),
    SEED,
    Option("skip", Names, default=()),
)


@dataclass(frozen=True)
class Study:
    """Valid options, each an item by its table and key: ``study["zones.count"]``.

    Attributes
    ----------
    options
        Those that could have been given.
    given
        By table, those that were. Only [[attributes]] can have several entries.
    """

    options: list[Option]
    given: Mapping[str, list[dict[str, Any]]]
    is_file: bool = False

    def __getitem__(self, path: str) -> Any:
        option = next(each for each in (*self.options, *TOP_LEVEL) if each.path == path)
        return self.by_path.get(path, option.default)

    @property
    def by_path(self) -> dict[str, Any]:
        """The values that were given, by `Option.path`."""
        return {
            f"{table}.{name}".removeprefix("."): value
            for table, entries in self.given.items()
            for entry in entries
            for name, value in entry.items()
        }

    @property
    def asked(self) -> list[Option]:
        """The options that were given, and ask for something."""
        values = self.by_path
        return [option for option in self.options if option.is_asked_by(values.get(option.path))]

    @property
    def settings(self) -> dict[str, list[dict[str, Any]]]:
        """What the stages get: what was given, and the defaults that only a study file has."""
        return self._over(lambda option: option.study_default if self.is_file else None)

    def recorded(self) -> dict[str, Any]:
        """Return every setting, defaults included, as the manifest keeps them."""
        tables = Study(self.options, self.settings)._over(lambda option: option.default)
        content = tables.pop("", [{}])[0] | {
            table: entries if table == ATTRIBUTES.table else entries[0]
            for table, entries in tables.items()
        }
        return json.loads(json.dumps(content, default=str))

    def _over(self, default_of: Callable[[Option], Any]) -> dict[str, list[dict[str, Any]]]:
        defaults: dict[str, dict[str, Any]] = {table: {} for table in self.given}
        for option in self.options:
            if (default := default_of(option)) is not None:
                defaults.setdefault(option.table, {})[option.name] = default
        return {
            table: [values | entry for entry in self.given.get(table, [{}])]
            for table, values in defaults.items()
        }


def study_keys() -> list[Option]:
    """Return the options that a study file has."""
    declared = among([TOP_LEVEL, *(options for stage in STAGES for options in stage.options)])
    return [option for option in declared if option.key]


def load_study(path: PathLike) -> Study:
    """Read and validate a study file."""
    return validate_study(*read_toml(path, FORMAT))


def validate_study(content: Mapping[str, Any], source: str) -> Study:
    """Check the content of a study file, and word the first complaint plainly."""
    options = study_keys()
    tables = dict.fromkeys(option.table for option in options if option.table)
    top = {name: value for name, value in content.items() if name not in tables}
    given = {}
    try:
        for table, entries in {"": top, **{t: content[t] for t in tables if t in content}}.items():
            own = {option.name: option for option in options if option.table == table}
            repeats = table == ATTRIBUTES.table
            given[table] = [
                _validated(entry, table, own, () if table else tables)
                for entry in (entries if repeats and isinstance(entries, list) else [entries])
            ]
            if repeats and not all("file" in entry for entry in given[table]):
                raise InputError(f"`file` is missing under [[{table}]].")
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return Study(options, given, is_file=True)


def _validated(
    entry: Any, table: str, options: Mapping[str, Option], subtables: Iterable[str]
) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        raise InputError(f"`{table}` must be one table, headed [{table}].")
    spell, known = Keys(options.values()).spell, [*options, *subtables]
    for name in entry.keys() - options.keys():
        close = difflib.get_close_matches(name.lower(), known, 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(known)}."
        raise InputError(f"{spell(Option(name, object, table=table))} is not a known key. {hint}")
    values = {name: valid(options[name], v, spell(options[name])) for name, v in entry.items()}
    return {name: value for name, value in values.items() if value is not None}


def valid(option: Option, value: Any, spelled: str) -> Any:
    """Return a value as its option's type, or None if it is empty."""
    if value is None or value in ("", [], {}):
        return None
    if option.type == Years:
        from ecmicro.weather.periods import parse_period

        return parse_period(value)
    if option.is_list and not isinstance(value, list | tuple):
        value = [value]
    if option.type is str and type(value) in (int, datetime.date, datetime.datetime):
        value = str(value)  # A year, a date or an EPSG code may stand without quotes.
    if option.choices and isinstance(value, str):
        value = value.strip().lower()
    if option.names_files:
        value = [*map(_as_text, value)] if option.is_list else _as_text(value)
    kind = Names if option.type == Files else str if option.type is Path else option.type
    try:
        value = TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{spelled}: {problem['msg'].lower()}, not {problem['input']!r}."
        ) from None
    option.require_within_bounds(value, spelled)
    if option.check:
        try:
            resolve_name(f"ecmicro.{option.check}")(value)
        except InputError as error:
            raise InputError(f"{spelled}: {error}") from None
    elif option.choices and kind is str and re.sub(r"[\s-]+", "_", value) not in option.choices:
        raise InputError(f"{spelled} must be one of {', '.join(option.choices)}, not {value!r}.")
    return value


def _as_text(name: object) -> object:
    return str(name) if isinstance(name, Path) else name
