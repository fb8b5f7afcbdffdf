"""From declared options to a command's flags, and from what was typed back to their values."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ecmicro.core.errors import InputError
from ecmicro.core.options import Files, Option, Roles, pairs
from ecmicro.io.options import SHAPEFILE_COMPANIONS

METAVARS = {int: "N", float: "N", list[int]: "N", Path: "FILE", Files: "FILE..."}
OF_FILES = ("FILE", "FILE...", "CSV", "TOML", "ZIP", "TARGETS")
PAIR = tuple[float, float]


def typer_function(
    action: Callable[[dict[str, Any]], None], argument: Option, options: Iterable[Option]
) -> Callable[..., None]:
    """Return a function for Typer that calls ``action`` with what was typed, by `Option.path`.

    Options of several tables can have one flag, which then gives its value to each.
    """
    sharing: dict[str, list[Option]] = {}
    for option in options:
        sharing.setdefault(option.dashed, []).append(option)
    by_name = {"given": [argument]} | {f"_{at}": same for at, same in enumerate(sharing.values())}
    parameters = [
        _parameter(name, same[0], is_argument=name == "given") for name, same in by_name.items()
    ]

    def function(**typed: Any) -> None:
        given = {name: value for name, value in typed.items() if value is not None}
        action({o.path: _value(o, value) for name, value in given.items() for o in by_name[name]})

    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def _repeats(option: Option) -> bool:
    return option.is_list or option.type == Roles or option.from_words is not None


def _parameter(name: str, option: Option, is_argument: bool) -> inspect.Parameter:
    kind: Any = list[str] if _repeats(option) else str
    kind = bool if option.type is bool else tuple[str, str] if option.type == PAIR else kind
    metavar = option.metavar or METAVARS.get(option.type, "NAME")
    if is_argument:
        about = typer.Argument(metavar=metavar.rstrip("."), help=option.help)
    else:
        flags = "/".join(filter(None, (option.dashed, option.negative)))
        shown = None if kind is bool else metavar
        about = typer.Option(flags, metavar=shown, help=_help(option), show_default=False)
    needed = is_argument or option.required
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if needed else None,
        annotation=Annotated[kind if needed else kind | None, about],
    )


def _help(option: Option) -> str:
    parts = [option.help]
    if option.type is str and option.choices:
        parts.append(f"One of {', '.join(option.choices)}.")
    if option.default is not None and option.type is not bool:
        defaults = option.default if isinstance(option.default, tuple) else [option.default]
        spelled = [f"{each:g}" if isinstance(each, float) else str(each) for each in defaults]
        parts.append(f"By default {' and '.join(spelled)}.")
    if _repeats(option) and option.type != Files:
        parts.append("Repeatable.")
    return " ".join(parts)


def _value(option: Option, typed: Any) -> Any:
    if not (read := pairs if option.type == Roles else option.from_words):
        return typed
    named = Counter(("=" in word and word.partition("=")[0].strip()) or "all" for word in typed)
    name, count = named.most_common(1)[0]
    value = read(typed)
    if count > 1:
        raise InputError(f"{option.dashed} gives {name!r} {count} times. Keep one.")
    return value


class StrictCommand(TyperCommand):
    """A command that takes all the files of a glob, and refuses a second value for one option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = [each for each in self.params if each.param_type_name == "option"]
        values = {
            flag: 0 if getattr(each, "is_flag", False) else each.nargs
            for each in flags
            for flag in (*each.opts, *each.secondary_opts)
        }
        files = [
            each.opts[0] for each in flags if each.metavar in OF_FILES and each.opts != ["--out"]
        ]
        args = with_flags_repeated(args, values, files)
        # The parser keeps the last of an option's values, but lists every occurrence.
        *_, occurrences = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(occurrences).items():
            if count > 1 and not option.multiple:
                flag = "/".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{flag} is given {count} times, and takes one value. Keep one.")
        return super().parse_args(ctx, args)


def with_flags_repeated(
    words: Sequence[str], values: Mapping[str, int], files: Sequence[str]
) -> list[str]:
    """Repeat a flag before each file that follows it, since a shell expands a glob into several.

    If the command's own files are nowhere else, those after a flag's first are taken for them.

    Parameters
    ----------
    values
        How many values each flag takes.
    files
        The flags that take files.

    Examples
    --------
    >>> words = "use.csv --weather a.nc b.nc --out c".split()
    >>> " ".join(with_flags_repeated(words, {"--weather": 1, "--out": 1}, ["--weather"]))
    'use.csv --weather a.nc --weather b.nc --out c'
    """
    groups: list[list[str]] = [[""]]
    for word in words:
        flag, _, value = word.partition("=")
        awaited = len(groups[-1]) <= values.get(groups[-1][0], 0)
        if word.startswith("-") and not awaited:
            groups.append([flag, value] if flag in files and value else [word])
        else:
            groups[-1].append(word)
    if not any(rest[values.get(flag, 0) :] for flag, *rest in groups if flag not in files):
        return list(words)
    spelled = []
    for flag, *rest in groups:
        if flag in files and len(rest) > 1:
            main = [name for name in rest if Path(name).suffix.lower() not in SHAPEFILE_COMPANIONS]
            spelled += [word for name in main or rest for word in (flag, name)]
        else:
            spelled += [flag] * bool(flag) + rest
    return spelled
