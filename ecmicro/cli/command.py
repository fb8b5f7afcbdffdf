"""What a command is: an argument, options, and what it does with their values."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecmicro.core.errors import InputError
from ecmicro.core.options import Option
from ecmicro.core.spelling import Flags, speaking

Given = Mapping[str, Any]
"""The valid values of the options that were typed, by `Option.path`."""

OUT = Option("out", Path, "The folder for the results.", "DIR", required=True)
SCHEDULER = Option("scheduler", str, "A Dask scheduler to share the work with.", "ADDRESS")


@dataclass(frozen=True)
class Command:
    """A command. Its description ends with a paragraph that starts with ``Example:``."""

    name: str
    description: str
    argument: Option
    options: Sequence[Option]
    action: Callable[[Given], None]

    @property
    def help(self) -> str:
        about, _, example = inspect.cleandoc(self.description).partition("Example: ")
        # \b keeps the paragraph from being wrapped.
        return f"{about}\b\nExample:\n  " + example.replace("\n", "\n      ")

    @property
    def interface(self) -> Flags:
        return Flags([self.argument, *self.options])

    def __call__(self, typed: Mapping[str, Any]) -> None:
        from ecmicro.study.description import valid

        with speaking(interface := self.interface):
            given = {}
            for path, words in typed.items():
                option = interface.options[path]
                if (value := valid(option, words, option.dashed)) is not None:
                    given[path] = value
                elif option.required or option is self.argument:
                    what = "The argument" if option is self.argument else option.dashed
                    raise InputError(f"{what} cannot be empty.")
            self.action(given)
