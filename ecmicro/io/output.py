"""Writing results so that a failure leaves the earlier ones whole."""

from __future__ import annotations

import csv
import functools
import hashlib
import io
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ecmicro import __version__
from ecmicro.errors import InputError
from ecmicro.io.files import PathLike

if TYPE_CHECKING:
    import geopandas as gpd

MANIFEST = "manifest.json"
FORMAT_VERSION = 1
LARGE_BYTES = 50_000_000
RECORDED_PACKAGES = (
    "geopandas", "gpytorch", "libpysal", "numba", "numpy", "pandas", "pykrige", "pyproj",
    "scikit-learn", "scipy", "shapely", "torch", "tslearn",
)  # fmt: skip


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of a table, without its index, so that spreadsheets keep text as text."""
    arrays, needs_quotes = [], False
    for _, cells in frame.items():
        if pd.api.types.is_numeric_dtype(cells):
            arrays.append(pa.array(cells, from_pandas=True))
            continue
        codes, distinct = pd.factorize(cells)
        text = _inert(pd.Series(distinct).astype(str))
        needs_quotes |= bool(text.str.contains(r'[",\r\n]').any())
        arrays.append(pa.array(text, pa.large_string()).take(pa.array(codes, mask=codes < 0)))
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_inert(pd.Series(frame.columns).astype(str)))
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        names = [str(position) for position in range(len(arrays))]
        pyarrow.csv.write_csv(pa.table(arrays, names), file, options)


def _inert(text: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = text.str.match(r"(?s)[=+\-@\t\r].") & ~text.str.fullmatch(
        r"[+-]?[\d.]+([eE][+-]?\d+)?"
    )
    return text.mask(formula, "'" + text)


def write_geopackage(areas: gpd.GeoDataFrame, path: Path) -> None:
    """Write areas, with their index, as the one layer of a GeoPackage."""
    frame = areas.reset_index()
    # The format keeps these names for itself, and does not tell Name from name.
    taken, names = {"fid", "geom"}, []
    for name in map(str, frame.columns):
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        names.append(name)
    frame = frame.set_axis(names, axis=1).set_geometry(
        names[frame.columns.get_loc(areas.geometry.name)]
    )
    loose = frame.columns[frame.dtypes == "object"]
    frame.astype(dict.fromkeys(loose, "str")).to_file(path, driver="GPKG", use_arrow=True)


@contextmanager
def replacing_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path that takes the place of ``path`` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    _require_not_input(path, inputs)
    with _staging(path.parent) as staging:
        yield staging / path.name
        (staging / path.name).replace(path)


@contextmanager
def replacing_results(
    folder: PathLike,
    names: Iterable[str],
    inputs: Sequence[Path] = (),
    record: Mapping[str, Any] | None = None,
    *,
    manifest: str = MANIFEST,
    keep_edits: bool = False,
) -> Iterator[Path]:
    """Yield a temporary folder whose files become the results in ``folder`` if all goes well.

    The earlier results, as their manifest lists them, are replaced as a set. No other file is
    touched.

    Parameters
    ----------
    names
        The files that may be written, so that a clash is refused before the work starts.
    inputs
        The files read, which the block may add to. They are hashed, and never replaced.
    record
        Settings to keep in the manifest.
    manifest
        The manifest's name. Sets with different manifests can share a folder.
    keep_edits
        Refuse to replace a file that was changed since it was written.
    """
    folder = Path(folder)
    with _staging(folder) as staging:
        earlier = _earlier_results(folder / manifest)
        for path in [folder / name for name in (*names, manifest)]:
            _require_not_input(path, inputs)
            edited = keep_edits and path.name in earlier and earlier[path.name] != sha256(path)
            if path.exists() and (path.name not in earlier or edited):
                raise InputError(
                    f"{path} {'was edited' if edited else 'was not written by ecmicro'} and would "
                    "be overwritten. Move it, or choose another folder."
                )
        fresh, replaced = staging / "fresh", staging / "replaced"
        fresh.mkdir()
        replaced.mkdir()
        yield fresh
        for path in fresh.iterdir():
            _require_not_input(folder / path.name, inputs)
        _write_manifest(fresh / manifest, inputs, record or {})
        # A result that is not made again stays if it was edited since, or is now an input.
        outgoing = [
            name
            for name, digest in earlier.items()
            if (fresh / name).exists()
            or (digest == sha256(folder / name) and not _is_among(folder / name, inputs))
        ]
        moves = [(folder / name, replaced / name) for name in outgoing]
        _move_all_or_none(moves + [(path, folder / path.name) for path in fresh.iterdir()])


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Yield a private folder inside ``folder``, from where a move is a mere rename."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    staging = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".ecmicro-", dir=folder))
        yield staging
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror or error
        raise InputError(f"Cannot write to {folder}: {reason}. Choose another place.") from error
    finally:
        if staging:
            shutil.rmtree(staging, ignore_errors=True)
        for path in created:
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise


def _earlier_results(path: Path) -> dict[str, str]:
    """Return the name and hash of a manifest, and of each file beside it that it lists."""
    folder = path.parent
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        version = int(manifest["format_version"])
        listed = dict(manifest["outputs"]) if "ecmicro" in manifest["versions"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    if listed is None:
        return {}
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} holds results of a newer ecmicro. Upgrade, or use another folder."
        )
    present = {each.name for each in folder.iterdir() if each.is_file()}
    return {name: listed[name] for name in present & set(listed)} | {path.name: sha256(path)}


def _write_manifest(path: Path, inputs: Sequence[Path], record: Mapping[str, Any]) -> None:
    versions = {name: metadata.version(name) for name in RECORDED_PACKAGES}
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": {"ecmicro": __version__} | versions,
        **record,
        "inputs": [
            {"file": p.name, "sha256": sha256(p)} for p in dict.fromkeys(inputs) if p.is_file()
        ],
        "outputs": {each.name: sha256(each) for each in sorted(path.parent.iterdir())},
    }
    path.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def sha256(path: Path) -> str:
    """Return the digest of a file. A large one is read once, however often it is asked for."""
    status = path.stat()
    digest = _digest if status.st_size > LARGE_BYTES else _digest.__wrapped__
    return digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.lru_cache(1_000)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_among(path: Path, others: Iterable[PathLike]) -> bool:
    return path.exists() and any(Path(other).exists() and path.samefile(other) for other in others)


def _require_not_input(path: Path, inputs: Iterable[PathLike]) -> None:
    if _is_among(path, inputs):
        raise InputError(f"{path} is an input and would be overwritten. Write somewhere else.")
