"""Which function draws each result. `Result.plot` looks here, so no result imports a plot."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

# From "package.Class" to "module.function" in this package. Each takes the result, then `ax=`.
PLOTS = {
    "zonal.Regression": "regression.plot_regression",
}
# The interactive maps behind `.explore()`.
MAPS: dict[str, str] = {}


def function_behind(result: type, method: str) -> Callable[..., Any]:
    """Return the function that draws a class of result, or its nearest base class."""
    table = {"plot": PLOTS, "explore": MAPS}[method]
    for base in result.__mro__:
        package = base.__module__.removeprefix("ecmicro.").partition(".")[0]
        if target := table.get(f"{package}.{base.__name__}"):
            module, _, function = target.partition(".")
            return getattr(import_module(f"ecmicro.plots.{module}"), function)
    raise NotImplementedError(f"{result.__name__} has no figure. Its tables() hold the numbers.")
