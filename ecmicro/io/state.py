"""Fitted models on disk: a zip of ``state.json`` and NumPy ``.npy`` arrays. Nothing is pickled.

Loading builds only plain values, pandas objects, the classes in `ecmicro.io.stored_classes`, and
a library's unfitted estimators from the parameters that were set. A library's fitted estimator is
fitted again on loading, because its private attributes change from release to release.
"""

import dataclasses
import inspect
import io
import json
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ecmicro import __version__
from ecmicro.core.errors import InputError, count_of
from ecmicro.io.files import PathLike, require_modest_if_zip
from ecmicro.io.formats import refuse_other_formats
from ecmicro.io.output import replacing_file
from ecmicro.io.state_format_1 import to_format_2
from ecmicro.io.stored_classes import CACHED, MIGRATIONS, MODELS

Kind = TypeVar("Kind")

FORMAT, FORMAT_VERSION = "ecmicro fitted state", 2
# Estimators here compute on arrays and nothing else; others can read files.
ESTIMATOR_PACKAGES = (
    "xgboost.sklearn",
    *(f"sklearn.{name}" for name in (
        "compose", "cross_decomposition", "decomposition", "dummy", "ensemble", "feature_selection",
        "impute", "isotonic", "kernel_approximation", "kernel_ridge", "linear_model", "neighbors",
        "neural_network", "pipeline", "preprocessing", "svm", "tree",
    )),
)  # fmt: skip


class NotPlain(InputError):
    """Something is neither plain data nor an object that can be rebuilt from it."""


class RefitWarning(UserWarning):
    """A saved model opened, but a library's regressor in it no longer predicts as it did."""


def save_state(model: object, path: PathLike) -> None:
    """Write a fitted model. The same model gives the same bytes.

    It may hold numbers, text, lists, tuples, dictionaries, arrays, pandas objects, and the
    dataclasses, named tuples and estimators in `ecmicro.io.stored_classes`. A class with
    ``to_state()`` and a class method ``from_state(state)`` chooses what is kept.
    """
    arrays: list[np.ndarray] = []
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "ecmicro": __version__}
    members = {"state.json": json.dumps(header | {"state": encode(model, arrays)}).encode()}
    for number, array in enumerate(arrays):
        np.save(data := io.BytesIO(), array, allow_pickle=False)
        members[f"arrays/{number}.npy"] = data.getvalue()
    refuse_other_formats(Path(path), ".zip")
    with replacing_file(path) as fresh, zipfile.ZipFile(fresh, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def load_state(path: PathLike, kind: type[Kind]) -> Kind:
    """Read what `save_state` wrote, which must be a ``kind``."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    require_modest_if_zip(path, path.name, path.stat().st_size)
    try:
        with zipfile.ZipFile(path) as archive:
            content = json.loads(archive.read("state.json"))
            if content["format"] != FORMAT:
                raise KeyError("format")
            if content["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"it was saved by ecmicro {content['ecmicro']}. Upgrade to read it."
                )
            state, reader = content["state"], _Reader(archive)
            model = reader.decode(to_format_2(state) if content["format_version"] == 1 else state)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError):
        raise InputError(
            f"{path.name} is not a model saved by ecmicro, or is damaged. Fit and save it again."
        ) from None
    if not isinstance(model, kind):
        raise InputError(f"{path.name} holds a {type(model).__name__}, not a {kind.__name__}.")
    if shifts := reader.refit_shifts:
        warnings.warn(
            f"{path.name}: the predictions of {count_of(len(shifts), 'regressor')} differ from "
            f"those that were saved, by up to {max(shifts):.2g} standard deviations of the target. "
            "Loading fits a library's regressor again, and the library has changed or the "
            "regressor had no random_state.",
            RefitWarning,
            stacklevel=3,
        )
    return model


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return a value as JSON, with its arrays appended to ``arrays``."""

    def tagged(tag: str, *parts: Any) -> dict[str, Any]:
        return {tag: [encode(part, arrays) for part in parts]}

    if isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return tagged("float", str(value))
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if type(value).__module__.startswith("ecmicro."):
        name = _stable_name(type(value))
        return tagged("object", name, len(MIGRATIONS.get(name, ())), _attributes(value))
    if isinstance(value, list):
        return [each if type(each) is str else encode(each, arrays) for each in value]
    if isinstance(value, tuple):
        return tagged("tuple", *value)
    if isinstance(value, Mapping):
        return tagged("dict", *map(list, value.items()))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return tagged("objects", value.ravel().tolist(), value.shape)
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, pd.DataFrame):
        if value.dtypes.nunique() == 1 and value.dtypes.iloc[0] in (float, int, bool):
            return tagged("matrix", value.to_numpy(), value.index, value.columns)
        columns = [cells.reset_index(drop=True) for _, cells in value.items()]
        return tagged("frame", columns, value.index, value.columns)
    if isinstance(value, pd.Series):
        return tagged("series", pd.Index(value).rename(None), value.index, value.name)
    if isinstance(value, pd.Index):
        return tagged(*_index_parts(value))
    if isinstance(value, pd.Period):
        return tagged("period", str(value), value.freqstr)
    if isinstance(value, pd.Timestamp | np.datetime64):
        return tagged("timestamp", str(value))
    if value is pd.NA or value is pd.NaT:
        return None
    if _is_known_library(_name_of(value)) and hasattr(value, "get_params"):
        if not _is_fitted(value):
            return tagged("estimator", _name_of(value), _parameters_set(value))
        raise NotPlain(f"A fitted {type(value).__name__} is saved with its training rows.")
    raise NotPlain(
        f"{_name_of(value)} cannot be saved: it is code, not data. Use a named regressor, or "
        "scikit-learn's own estimators with plain parameters."
    )


def _index_parts(index: pd.Index) -> tuple[Any, ...]:
    if isinstance(index, pd.MultiIndex):
        return "levels", [index.get_level_values(k) for k in range(index.nlevels)]
    if isinstance(index, pd.RangeIndex):
        return "range", index.start, index.stop, index.step, index.name
    if isinstance(index, pd.PeriodIndex):
        return "periods", index.asi8, index.freqstr, index.name
    return "index", index.to_numpy(), str(index.dtype), index.name


def _attributes(value: Any) -> Any:
    if hasattr(value, "to_state"):
        return value.to_state()
    if hasattr(value, "_asdict"):
        return value._asdict()
    if hasattr(value, "get_params"):
        return vars(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise NotPlain(f"{_name_of(value)} cannot be saved: it is neither a record nor an estimator.")


def _stable_name(kind: type) -> str:
    home = f"{kind.__module__}.{kind.__qualname__}"
    for name, registered in (MODELS | CACHED).items():
        if registered == home:
            return name
    raise NotPlain(f"{home} cannot be saved: it has no name in ecmicro.io.stored_classes.")


def _parameters_set(estimator: Any) -> dict[str, Any]:
    """Leave out the defaults, which another version of the library may not accept."""
    # XGBoost declares its parameters in a base class.
    defaults = {
        name: repr(parameter.default)
        for base in reversed(type(estimator).__mro__)
        for name, parameter in inspect.signature(base.__init__).parameters.items()  # type: ignore[misc]
    }
    parameters = estimator.get_params(deep=False).items()
    return _without_cache({n: value for n, value in parameters if repr(value) != defaults.get(n)})


def _without_cache(parameters: dict[str, Any]) -> dict[str, Any]:
    # A pipeline's cache is a folder of pickles.
    return {name: value for name, value in parameters.items() if name != "memory"}


@dataclasses.dataclass
class _Reader:
    """Builds the values of one file, and notes the ``refit_shift`` of any that has one."""

    archive: zipfile.ZipFile
    refit_shifts: list[float] = dataclasses.field(default_factory=list)

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [each if type(each) is str else self.decode(each) for each in node]
        if not isinstance(node, dict):
            return node
        ((tag, parts),) = node.items()
        if tag == "array":
            return np.load(io.BytesIO(self.archive.read(f"arrays/{parts}.npy")), allow_pickle=False)
        value = BUILDERS[tag](*self.decode(parts))
        if tag == "object" and getattr(value, "refit_shift", 0):
            self.refit_shifts.append(value.refit_shift)
        return value


def _own_object(name: str, version: int, state: Any) -> Any:
    homes, migrations = MODELS | CACHED, MIGRATIONS.get(name, [])
    if name not in homes or version > len(migrations):
        raise InputError(
            f"it holds a kind of {name!r} that ecmicro {__version__} does not know. If a later "
            "version saved it, upgrade to read it."
        )
    for migration in migrations[version:]:
        state = migration(state)
    kind = _class_at(homes[name])
    if hasattr(kind, "from_state"):
        return kind.from_state(state)
    if hasattr(kind, "get_params"):
        estimator = object.__new__(kind)
        vars(estimator).update(state)
        return estimator
    return kind(**state)


def _estimator(name: str, parameters: dict[str, Any]) -> Any:
    if not _is_known_library(name):
        raise InputError(f"it names {name!r}, which is not a kind of model that ecmicro loads.")
    kind = _class_at(name)
    if not hasattr(kind, "get_params") or not _is_known_library(f"{kind.__module__}."):
        raise TypeError(name)
    accepted = inspect.signature(kind).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in accepted.values()):
        # If a parameter that the library has dropped mattered, the refit's shift shows it.
        parameters = {key: value for key, value in parameters.items() if key in accepted}
    return kind(**_without_cache(parameters))


def _class_at(path: str) -> Any:
    module, _, attribute = path.rpartition(".")
    try:
        kind = getattr(import_module(module), attribute)
    except (ImportError, AttributeError):
        raise InputError(f"it needs {path}, which is not installed here.") from None
    if not isinstance(kind, type):
        raise TypeError(path)
    return kind


def _name_of(value: object) -> str:
    module = type(value).__module__
    # Private module names change between releases; the public ones last.
    return f"{module.partition('._')[0]}.{type(value).__name__}"


def _is_known_library(name: str) -> bool:
    return name.startswith(tuple(f"{package}." for package in ESTIMATOR_PACKAGES))


def _is_fitted(estimator: object) -> bool:
    return any(name.endswith("_") or name == "_Booster" for name in vars(estimator))


def _frame(columns: list[pd.Series], index: pd.Index, names: pd.Index) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(names, axis=1)


BUILDERS: dict[str, Any] = {
    "float": float,
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
    "objects": lambda items, shape: np.fromiter(items, object, len(items)).reshape(shape),
    "matrix": pd.DataFrame,
    "frame": _frame,
    "series": lambda values, index, name: pd.Series(values, index, name=name),
    "levels": pd.MultiIndex.from_arrays,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "periods": lambda at, freq, name: pd.PeriodIndex.from_ordinals(at, freq=freq, name=name),
    "index": lambda items, dtype, name: pd.Index(items, dtype, name=name, tupleize_cols=False),
    "period": pd.Period,
    "timestamp": pd.Timestamp,
    "object": _own_object,
    "estimator": _estimator,
}
