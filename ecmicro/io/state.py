"""Fitted models on disk: a zip of ``state.json`` and NumPy ``.npy`` arrays. Nothing is pickled.

Loading builds only plain values, pandas objects, ecmicro's own records and estimators, and
unfitted scikit-learn estimators from their public parameters. A fitted estimator of another
library is kept through `ecmicro.learn.lasting.Lasting`, because its private attributes change from
release to release.
"""

import dataclasses
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ecmicro import __version__
from ecmicro.errors import InputError
from ecmicro.io.files import PathLike, require_modest_if_zip
from ecmicro.io.output import replacing_file

Kind = TypeVar("Kind")

FORMAT, FORMAT_VERSION = "ecmicro fitted state", 1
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


def save_state(model: object, path: PathLike) -> None:
    """Write a fitted model. The same model gives the same bytes.

    It may hold numbers, text, lists, tuples, dictionaries, arrays, pandas objects, and ecmicro's
    dataclasses, named tuples and estimators. A class with ``to_state()`` and a class method
    ``from_state(state)`` chooses what is kept.
    """
    arrays: list[np.ndarray] = []
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "ecmicro": __version__}
    members = {"state.json": json.dumps(header | {"state": encode(model, arrays)}).encode()}
    for number, array in enumerate(arrays):
        np.save(data := io.BytesIO(), array, allow_pickle=False)
        members[f"arrays/{number}.npy"] = data.getvalue()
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
            model = _decode(content["state"], archive)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError):
        raise InputError(
            f"{path.name} is not a model saved by ecmicro, or is damaged. Fit and save it again."
        ) from None
    if not isinstance(model, kind):
        raise InputError(f"{path.name} holds a {type(model).__name__}, not a {kind.__name__}.")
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
        return tagged("object", _name_of(value), _attributes(value))
    if isinstance(value, list):
        return [encode(each, arrays) for each in value]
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
            return tagged("estimator", _name_of(value), _parameters(value.get_params(deep=False)))
        raise NotPlain(f"A fitted {type(value).__name__} is saved through learn.lasting.Lasting.")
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


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(node, list):
        return [_decode(each, archive) for each in node]
    if not isinstance(node, dict):
        return node
    ((tag, parts),) = node.items()
    if tag == "array":
        return np.load(io.BytesIO(archive.read(f"arrays/{parts}.npy")), allow_pickle=False)
    return BUILDERS[tag](*_decode(parts, archive))


def _own_object(name: str, state: Any) -> Any:
    kind = _class_named(name, name.startswith("ecmicro.") and "._" not in name)
    if not kind.__module__.startswith("ecmicro."):
        raise TypeError(name)
    if hasattr(kind, "from_state"):
        return kind.from_state(state)
    if hasattr(kind, "get_params"):
        estimator = object.__new__(kind)
        vars(estimator).update(state)
        return estimator
    if not (dataclasses.is_dataclass(kind) or hasattr(kind, "_asdict")):
        raise TypeError(name)
    return kind(**state)


def _estimator(name: str, parameters: dict[str, Any]) -> Any:
    kind = _class_named(name, _is_known_library(name))
    if not hasattr(kind, "get_params") or not _is_known_library(f"{kind.__module__}."):
        raise TypeError(name)
    return kind(**_parameters(parameters))


def _parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    # A pipeline's cache is a folder of pickles.
    return {name: value for name, value in parameters.items() if name != "memory"}


def _class_named(name: str, allowed: bool) -> Any:
    if not allowed:
        raise InputError(f"it names {name!r}, which is not a kind of model that ecmicro loads.")
    module, _, attribute = name.rpartition(".")
    try:
        kind = getattr(import_module(module), attribute)
    except (ImportError, AttributeError):
        raise InputError(f"it needs {name}, which is not installed here.") from None
    if not isinstance(kind, type):
        raise TypeError(name)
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
