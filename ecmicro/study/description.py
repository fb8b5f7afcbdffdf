"""The study file: which inputs, and which options."""

import difflib
from functools import partial
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field, ValidationError

from ecmicro.errors import InputError
from ecmicro.io.files import PathLike, read_toml
from ecmicro.study.conditions import RULES, STUDY_RULES, given_in, require_applicable
from ecmicro.study.parts.base import Names, Part
from ecmicro.study.parts.daily import Daily
from ecmicro.study.parts.downscaling import Downscaling
from ecmicro.study.parts.forecast import Forecast, Weather
from ecmicro.study.parts.impact import Impact
from ecmicro.study.parts.kriging import Kriging
from ecmicro.study.parts.projection import Projection
from ecmicro.study.parts.rates import Rates
from ecmicro.study.parts.zones import Areas, Attributes, Climate, Models, Privacy, Usage, Zones

FORMAT = 1


class Study(Part):
    """A validated study file."""

    format: int = FORMAT
    title: str = "Microclimate zones"
    seed: int = Field(default=0, ge=0, lt=2**32)
    skip: Names = []
    usage: Usage
    privacy: Privacy = Privacy()
    areas: Areas
    attributes: Annotated[
        list[Attributes], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)
    ] = []
    zones: Zones = Zones()
    climate: Climate = Climate()
    models: Models = Models()
    kriging: Kriging = Kriging()
    weather: Weather = Weather()
    forecast: Forecast = Forecast()
    impact: Impact = Impact()
    daily: Daily = Daily()
    downscaling: Downscaling = Downscaling()
    projection: Projection = Projection()
    rates: Rates = Rates()


def load_study(path: PathLike) -> Study:
    """Read and validate a study file."""
    return validate_study(*read_toml(path, FORMAT))


def require_keys_used(study: Study) -> None:
    """Refuse a key that nothing would read, unless the study skips its stage on purpose."""
    content = study.model_dump(exclude_unset=True)
    given = {table: given_in(content.get(table, {})) for table in STUDY_RULES}
    anywhere = [f"{table}.{key}" for table, keys in given.items() for key in keys]
    for table, rules in STUDY_RULES.items():
        if table not in study.skip:
            spell = partial(_spelled, table)
            require_applicable([*rules, *RULES.get(table, ())], given[table] + anywhere, spell)


def _spelled(table: str, name: str) -> str:
    other, _, key = name.rpartition(".")
    return f"`{'test = false' if key == 'no_test' else key}` under [{other or table}]"


def validate_study(content: dict[str, Any], source: str) -> Study:
    """Check a study's content, and word the first complaint plainly."""
    try:
        return Study.model_validate(content)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, so it is the one to report.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    keys = [key for key in problem["loc"] if isinstance(key, str)][:2]
    where = ".".join(keys)
    if problem["type"] == "missing":
        raise InputError(
            f"{source}: `{where}` is missing. `ecmicro init` writes a file to start from."
        )
    if problem["type"] != "extra_forbidden":
        raise InputError(
            f"{source}: `{where}`: {problem['msg'].lower()}, not {problem['input']!r}."
        )
    part: Any = Study.model_fields[keys[0]].annotation if len(keys) == 2 else Study
    known = next((inner for inner in get_args(part) if issubclass(inner, Part)), part).model_fields
    close = difflib.get_close_matches(keys[-1].lower(), known, 1)
    hint = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(known)}."
    raise InputError(f"{source}: `{where}` is not a known key. {hint}")
