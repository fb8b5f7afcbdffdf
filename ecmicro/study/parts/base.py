"""What the tables of a study file share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_text(value: object) -> object:
    """Let a year, a date or an EPSG code stand without quotes."""
    return value if value is None or isinstance(value, list | dict) else str(value)


def lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]
Text = Annotated[str | None, BeforeValidator(_as_text)]
Keyword = Annotated[str, BeforeValidator(lowered)]


class Part(BaseModel):
    """A table of the study file. Its keys are the parameters of the function that it feeds."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def options(self, *without: str) -> dict[str, Any]:
        """Return the keys that are set, to pass on as keyword arguments."""
        return self.model_dump(exclude=set(without), exclude_none=True)
