"""What every command checks before any work: that no option would be ignored."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from ecmicro.errors import InputError
from ecmicro.study.conditions import RULES, Rule, given_in, require_applicable

OF_AREAS = Rule(("area_columns", "crs", "layer"), ("areas",))
COMMAND_RULES = {
    "panel": [OF_AREAS],
    "rates": [OF_AREAS],
    "forecast": [OF_AREAS, *RULES["forecast"]],
    "daily": [Rule(("periods", "paths"), ("scenarios",)), *RULES["daily"]],
    "downscale": RULES["downscaling"],
    "project": RULES["projection"],
}


class CheckedCommand(TyperCommand):
    """A command that refuses an option that is repeated, or that does not apply."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # The parser keeps the last of an option's values, but lists every occurrence.
        *_, occurrences = self.make_parser(ctx).parse_args(args=list(args))
        rest = super().parse_args(ctx, args)
        times = Counter(occurrences)
        for option, count in times.items():
            flag = "/".join([*option.opts, *option.secondary_opts])
            if count > 1 and not option.multiple:
                raise InputError(f"{flag} is given {count} times, and takes one value. Keep one.")
            if option.multiple and "=" in (option.metavar or ""):
                _require_each_role_once(flag, ctx.params[option.name])
        flags = {option.name: option.opts[0] for option in self.params} | {"no_test": "--no-test"}
        given = given_in({str(option.name): ctx.params.get(option.name) for option in times})
        require_applicable(COMMAND_RULES.get(str(self.name), ()), given, flags.__getitem__)
        return rest


def _require_each_role_once(flag: str, pairs: list[str]) -> None:
    role, count = Counter(pair.partition("=")[0].strip() for pair in pairs).most_common(1)[0]
    if count > 1:
        raise InputError(f"{flag} gives {role!r} {count} times. Keep one.")
