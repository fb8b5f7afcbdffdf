"""Finding the files that a user names, and unpacking them safely."""

import glob
import gzip
import io
import os
import re
import tomllib
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from bs4.dammit import UnicodeDammit

from ecmicro.core.errors import InputError
from ecmicro.core.limits import MOST_ARCHIVE_EXPANSION

PathLike = str | os.PathLike[str]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".gz", *WORKBOOK_SUFFIXES)
# Small tables of zeros compress past any ratio, and do no harm.
HARMLESS_BYTES = 20_000_000


def expand_paths(patterns: PathLike | Iterable[PathLike]) -> list[Path]:
    """Return the files that names, globs and folders stand for: as listed, then by name."""
    found: list[Path] = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        path = Path(pattern).expanduser()
        if path.is_dir():
            matches = [p for p in path.iterdir() if p.suffix.lower() in (*TABLE_SUFFIXES, ".zip")]
        elif path.exists():
            found.append(path)
            continue
        else:
            # Brackets in the name of a folder that exists are not a pattern.
            root = next(folder for folder in path.parents if folder.is_dir())
            names = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
            matches = [root / name for name in names]
        matches = [p for p in matches if p.is_file() and not _is_clutter(p.name)]
        if not matches:
            raise InputError(
                f"{path}: no such file." if not path.is_dir() else f"{path}: no tables."
            )
        found += sorted(matches, key=_natural_order)
    if not found:
        raise InputError("No input files were given.")
    return list(dict.fromkeys(found))


def sources_of(given: Any) -> list[Any]:
    """Return the files that ``given`` names, or itself if it is a table or a relation."""
    return [given] if hasattr(given, "columns") else expand_paths(given)


def sniffed(data: bytes) -> tuple[str, str]:
    """Return the text of a file in any Unicode encoding or in that of Windows, and which it is."""
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return found.unicode_markup or "", found.original_encoding or "utf-8"


def read_toml(path: PathLike, newest_format: int) -> tuple[dict[str, Any], str]:
    """Return a TOML file's content and its name, unless its ``format`` is too new."""
    path = Path(path)
    try:
        text = sniffed(path.read_bytes())[0]
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = " Write paths with / or in 'single quotes'." if "\\" in text else ""
        raise InputError(f"{path.name} is not valid TOML: {error}.{hint}") from None
    if isinstance(version := content.get("format"), int) and version > newest_format:
        raise InputError(f"{path.name} has format {version}, which needs a newer ecmicro.")
    return content, path.name


def unpack(path: Path) -> list[tuple[str, bytes]]:
    """Return the name and bytes of a file, or of each table that it packs."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    if not data:
        raise InputError(f"{path.name}: the file is empty.")
    try:
        if path.suffix.lower() != ".zip":
            return [_decompress(path.name, data)]
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _require_modest_archive(archive, path.name, len(data))
            members = [
                _decompress(f"{path.name}/{name}", archive.read(name))
                for name in sorted(archive.namelist(), key=_natural_order)
                if name.lower().endswith(TABLE_SUFFIXES)
                and not _is_clutter(PurePosixPath(name).name)
            ]
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name}: cannot be unpacked ({error}). It may be truncated; fetch it again."
        ) from None
    return members


def require_modest_if_zip(file: Path | io.BytesIO, name: str, packed_size: int) -> None:
    """Refuse a zip-based file (workbook, zipped shapefile) that unpacks past the limit."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            _require_modest_archive(archive, name, packed_size)


def _decompress(name: str, data: bytes) -> tuple[str, bytes]:
    if not name.lower().endswith(".gz"):
        require_modest_if_zip(io.BytesIO(data), name, len(data))
        return name, data
    content = bytearray()
    with gzip.open(io.BytesIO(data)) as stream:
        while chunk := stream.read(1 << 22):
            content += chunk
            _require_modest(len(content), name, len(data))
    return name[:-3], bytes(content)


def _require_modest_archive(archive: zipfile.ZipFile, name: str, packed_size: int) -> None:
    _require_modest(sum(member.file_size for member in archive.infolist()), name, packed_size)


def _require_modest(unpacked_size: int, name: str, packed_size: int) -> None:
    if unpacked_size > max(MOST_ARCHIVE_EXPANSION * packed_size, HARMLESS_BYTES):
        raise InputError(
            f"{name}: it unpacks to over {MOST_ARCHIVE_EXPANSION} times its size, which is the "
            "limit. If you trust it, unpack it yourself."
        )


def _is_clutter(name: str) -> bool:
    """Say whether this is a hidden file, or the lock file of a workbook that is open."""
    return name.startswith((".", "~$"))


def _natural_order(path: PathLike) -> list[str]:
    """Sort ``part_9`` before ``part_10``, because the later file wins a conflict."""
    return [part.zfill(20) for part in re.split(r"(\d+)", str(path).casefold())]
