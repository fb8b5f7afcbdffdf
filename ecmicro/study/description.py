"""The study file: which inputs, and which options."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ecmicro.errors import InputError
from ecmicro.io.files import PathLike, decode

FORMAT = 1


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_text(value: object) -> object:
    """Let a year, a date or an EPSG code stand without quotes."""
    return value if value is None or isinstance(value, list | dict) else str(value)


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]
Text = Annotated[str | None, BeforeValidator(_as_text)]
Keyword = Annotated[str, BeforeValidator(_lower)]


class Part(BaseModel):
    """A table of the study file. Its keys are the parameters of the function that it feeds."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def options(self, *without: str) -> dict[str, Any]:
        """Return the keys that are set, to pass on as keyword arguments."""
        return self.model_dump(exclude=set(without), exclude_none=True)


class Usage(Part):
    files: Names
    columns: dict[str, str] = {}
    customer_class: Names = []
    id_pattern: str | None = None
    unit: str | None = None
    sheet: Names = []
    decimal: str | None = None
    first_month: Text = None
    last_month: Text = None


class Areas(Part):
    file: str
    columns: dict[str, str] = {}
    id_pattern: str | None = None
    crs: Text = None
    layer: str | None = None


class Attributes(Part):
    file: str
    columns: dict[str, str] = {}
    id_pattern: str | None = None
    sheet: str | None = None
    decimal: str | None = None


class Zones(Part):
    count: Annotated[int | Literal["auto"] | None, BeforeValidator(_lower)] = None
    method: Keyword | None = None
    max_pieces: int | None = None
    min_areas: int | None = Field(None, ge=1)
    min_households: float | None = Field(None, ge=0)
    compactness: float | None = None
    weighted: bool | None = None
    normalise: Keyword | None = None
    variables: Names | None = None
    variable_share: float | None = None
    neighbours: str | None = None
    existing: str | None = None
    snap_to: str | None = None
    compare: str | None = None


class Climate(Part):
    stations: str | None = None
    columns: Names = []


class Models(Part):
    covariates: Names | None = None


class Study(Part):
    """A validated study file."""

    format: int = FORMAT
    title: str = "Microclimate zones"
    seed: int = Field(0, ge=0, lt=2**32)
    skip: Names = []
    usage: Usage
    areas: Areas
    attributes: Annotated[
        list[Attributes], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)
    ] = []
    zones: Zones = Zones()
    climate: Climate = Climate()
    models: Models = Models()


def load_study(path: PathLike) -> Study:
    """Read and validate a study file."""
    path = Path(path)
    try:
        content = tomllib.loads(decode(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except tomllib.TOMLDecodeError as error:
        hint = (
            " Write paths with / or in 'single quotes'."
            if "\\" in decode(path.read_bytes())
            else ""
        )
        raise InputError(f"{path.name} is not valid TOML: {error}.{hint}") from None
    if isinstance(version := content.get("format"), int) and version > FORMAT:
        raise InputError(f"{path.name} has format {version}, which needs a newer ecmicro.")
    return validate_study(content, path.name)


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
