"""Writing results so that no earlier result, no edit and no file of the user's is lost."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ecmicro import __version__
from ecmicro.core.errors import InputError
from ecmicro.io.files import PathLike
from ecmicro.io.formats import format_of
from ecmicro.io.formats import write_csv as write_csv
from ecmicro.io.staging import LOG, Staging, exclusive, is_staging, sha256, spare_name, staging

MANIFEST = "manifest.json"
# The digests of single files, which have no manifest to tell whether they were edited.
RECEIPTS = ".ecmicro.json"
FORMAT_VERSION = 1
RECORDED_PACKAGES = (
    "geopandas", "gpytorch", "libpysal", "numba", "numpy", "pandas", "pykrige", "pyproj",
    "scikit-learn", "scipy", "shapely", "torch", "tslearn",
)  # fmt: skip
# A manifest that does not name its command has a setting that only that command records.
COMMAND_BY_SETTING = {
    "baseline_share": "rates",
    "quantiles": "daily",
    "protocol": "impact",
    "detrend": "downscale",
    "income_elasticity": "project",
}


class Output(NamedTuple):
    """A single file to write, if it was asked for, and the extensions that it may have."""

    path: Path | None
    formats: Sequence[str]


class _Earlier(NamedTuple):
    """The results in a folder: their command, and the digest of each file as it was written."""

    command: str | None
    digests: dict[str, str]


@contextmanager
def replacing_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path that takes the place of ``path`` if the block succeeds.

    The user named this very file, so it is overwritten, unless it is one of a folder's results.
    """
    path = Path(path)
    _require_replaceable(path, inputs)
    with staging(path.parent) as stage:
        yield stage.fresh / path.name
        with exclusive(path.parent):
            listed = _earlier_results(path.with_name(MANIFEST)).digests.get(path.name)
            _commit(stage, {path.name: "earlier"} if listed and listed == sha256(path) else {})


@contextmanager
def replacing_files(
    outputs: Mapping[str, Output], inputs: Sequence[PathLike] = ()
) -> Iterator[dict[str, Path]]:
    """Yield a temporary path for each of a command's options that names a file to write.

    ``--out`` is replaced as by `replacing_file`. Any other replaces only what that option wrote
    before; a file that was edited since, or came from elsewhere, is kept beside it.
    """
    paths = {option: path for option, (path, _) in outputs.items() if path}
    places: dict[Path, str] = {}
    for option, path in paths.items():
        _require_replaceable(path, inputs)
        format_of(path, outputs[option].formats)
        if (other := places.setdefault(path.resolve(), option)) != option:
            raise InputError(f"{other} and {option} have the same name. Give each its own file.")
    with ExitStack() as stack:
        yield {
            option: stack.enter_context(replacing_file(path))
            if option == "--out"
            else stack.enter_context(_adding_files(path.parent, option)) / path.name
            for option, path in paths.items()
        }


def write_result(
    folder: Path,
    writer: str,
    tables: Mapping[str, pd.DataFrame],
    files: Mapping[str, Callable[[Path], object]],
    prefix: str = "",
) -> None:
    """Write a result's tables and other files, all or none, and keep any file in their way."""
    # A run's own temporary folder is already moved into place as a whole.
    with nullcontext(folder) if is_staging(folder.parent) else _adding_files(folder, writer) as to:
        for name, table in tables.items():
            write_csv(table, to / f"{prefix}{name}")
        for name, write in files.items():
            write(to / f"{prefix}{name}")


@contextmanager
def replacing_results(
    folder: PathLike,
    names: Iterable[str],
    inputs: Sequence[Path] = (),
    record: Mapping[str, Any] | None = None,
    *,
    manifest: str = MANIFEST,
    refuse_edits: bool = False,
) -> Iterator[Path]:
    """Yield a temporary folder whose files become the results in ``folder`` if all goes well.

    The same command's earlier results, as their manifest lists them, are replaced as a set. One
    that was edited is kept beside the new one, and a folder of another command's is refused.

    Parameters
    ----------
    names
        The files that may be written, so that a clash is refused before the work starts.
    inputs
        The files read, which the block may add to. They are hashed, and never replaced.
    record
        What to keep in the manifest: the ``command``, its ``settings`` and so on.
    manifest
        The manifest's name. Sets with different manifests can share a folder.
    refuse_edits
        Refuse to go on if a file was edited, as suits files that are there to be edited.
    """
    folder, record = Path(folder), record or {}
    command = _command_of(record)
    with staging(folder) as stage:
        with exclusive(folder):
            earlier = _own_results(folder / manifest, command)
            for path in [folder / name for name in (*names, manifest)]:
                _require_replaceable(path, inputs)
                # What was added to a command's own folder must not stop it from running again.
                if path.exists() and (refuse_edits or not earlier):
                    _require_as_written(path, earlier)
        yield stage.fresh
        _write_manifest(stage.fresh / manifest, inputs, {"command": command, **record})
        with exclusive(folder):
            # The user, or another run, may have been here meanwhile.
            earlier = _own_results(folder / manifest, command)
            incoming = [path.name for path in stage.fresh.iterdir()]
            for name in incoming:
                _require_replaceable(folder / name, inputs)
            # A result that is not made again stays if it was edited since, or is now an input.
            outgoing = [
                name
                for name, digest in earlier.items()
                if digest == sha256(folder / name) and not _is_among(folder / name, inputs)
            ]
            _commit(stage, _to_keep(folder, incoming, earlier), outgoing)


@contextmanager
def _adding_files(folder: Path, writer: str) -> Iterator[Path]:
    """Yield a temporary folder whose files replace only those that ``writer`` left unedited."""
    with staging(folder) as stage:
        yield stage.fresh
        with exclusive(folder):
            receipts = _read_receipts(folder)
            written = {path.name: sha256(path) for path in stage.fresh.iterdir()}
            for name in written:
                _require_replaceable(folder / name, ())
            own = {name: digest for name, (who, digest) in receipts.items() if who == writer}
            receipts |= {name: (writer, digest) for name, digest in written.items()}
            (stage.fresh / RECEIPTS).write_text(json.dumps(receipts, indent=2), encoding="utf-8")
            _commit(stage, _to_keep(folder, written, own))


def _read_receipts(folder: Path) -> dict[str, tuple[str, str]]:
    """Return who wrote each single file, and its digest. Without them, more files are kept."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        listed = json.loads((folder / RECEIPTS).read_text(encoding="utf-8")).items()
        return {name: (who, digest) for name, (who, digest) in listed if (folder / name).is_file()}
    return {}


def _to_keep(folder: Path, incoming: Iterable[str], written: Mapping[str, str]) -> dict[str, str]:
    """Return the files in the way that are not as they were written, each with a label."""
    return {
        name: "edited" if name in written else "earlier"
        for name in incoming
        if (folder / name).is_file() and sha256(folder / name) != written.get(name)
    }


def _commit(stage: Staging, keep: Mapping[str, str], outgoing: Iterable[str] = ()) -> None:
    """Move the fresh files in, with a labelled copy of each file to keep, and say so."""
    copies = {}
    for name, label in sorted(keep.items()):
        if sha256(path := stage.folder / name) != sha256(stage.fresh / name):
            copies[path] = spare_name(path, label, [each.name for each in stage.fresh.iterdir()])
            shutil.copy2(path, stage.fresh / copies[path].name)
    stage.commit(outgoing)
    for path, copy in copies.items():
        why = "was edited" if keep[path.name] == "edited" else "was already there"
        LOG.warning("%s %s, so it is kept as %s beside the new one.", path, why, copy.name)


def _own_results(manifest: Path, command: str | None) -> dict[str, str]:
    """Return the digests of a command's earlier results, or refuse those of another."""
    earlier, folder = _earlier_results(manifest), manifest.parent
    if len(earlier.digests) > 1 and earlier.command != command:
        raise InputError(
            f"{folder} holds the results of `ecmicro {earlier.command}`, which these would "
            f"replace. Choose another folder, such as {folder / (command or 'more')}."
        )
    return earlier.digests


def _earlier_results(path: Path) -> _Earlier:
    """Read a manifest, for itself and each file beside it that it lists."""
    folder = path.parent
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        version = int(manifest["format_version"])
        listed = dict(manifest["outputs"]) if "ecmicro" in manifest["versions"] else None
        command = _command_of(manifest)
    except (OSError, ValueError, LookupError, TypeError):
        listed = None
    if listed is None:
        return _Earlier(None, {})
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} holds results of a newer ecmicro. Upgrade, or use another folder."
        )
    seal = manifest.pop("sha256", None)
    listed[path.name] = sha256(path) if seal in (None, _seal(manifest)) else seal
    present = {each.name for each in folder.iterdir() if each.is_file()}
    return _Earlier(command, {name: listed[name] for name in present & set(listed)})


def _command_of(manifest: Mapping[str, Any]) -> str | None:
    if "command" in manifest:
        return manifest["command"]
    if "simulated" in manifest:
        return "sample"
    settings = manifest.get("settings", {})
    if "usage" in settings:
        # Both record a study's settings, but only `zones` has no study file as its first input.
        return "run" if manifest["inputs"][0]["file"].lower().endswith(".toml") else "zones"
    return next((name for key, name in COMMAND_BY_SETTING.items() if key in settings), None)


def _write_manifest(path: Path, inputs: Sequence[Path], record: Mapping[str, Any]) -> None:
    versions = {}
    for name in RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # Intel Macs have no PyTorch.
            versions[name] = metadata.version(name)
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": {"ecmicro": __version__} | versions,
        **record,
        "inputs": [
            {"file": p.name, "sha256": sha256(p)} for p in dict.fromkeys(inputs) if p.is_file()
        ],
        "outputs": {each.name: sha256(each) for each in sorted(path.parent.iterdir())},
    }
    manifest["sha256"] = _seal(manifest)
    path.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _seal(manifest: Mapping[str, Any]) -> str:
    """Return the digest of the rest of a manifest, which cannot list its own file."""
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()


def _require_as_written(path: Path, written: Mapping[str, str]) -> None:
    if sha256(path) != written.get(path.name):
        why = (
            "was edited"
            if path.name in written
            else "was not written by ecmicro as part of these results"
        )
        raise InputError(
            f"{path} {why} and would be overwritten. Move it, or choose another folder."
        )


def _require_replaceable(path: Path, inputs: Iterable[PathLike]) -> None:
    if _is_among(path, inputs):
        raise InputError(f"{path} is an input and would be overwritten. Write somewhere else.")
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "no ordinary file"
        raise InputError(f"{path} is {kind}, so a file cannot be written in its place.")


def _is_among(path: Path, others: Iterable[PathLike]) -> bool:
    return path.exists() and any(Path(other).exists() and path.samefile(other) for other in others)
