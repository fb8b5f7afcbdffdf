"""A hidden folder to write in, whose files move into place all together or not at all.

It holds ``fresh`` files, those that they have ``replaced``, a ``journal`` of the moves and a
``lock``. The system frees a lock when its process dies, which tells litter from a live run.
"""

import functools
import hashlib
import json
import logging
import os
import re
import shutil
import signal
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock

from ecmicro.core.errors import InputError

PREFIX = ".ecmicro-"
LARGE_BYTES = 50_000_000
PROBE_BYTES = 1 << 20
LOG = logging.getLogger("ecmicro")


@dataclass(frozen=True)
class Staging:
    """A private folder inside the one to write to, from where a move is a mere rename."""

    root: Path

    @property
    def folder(self) -> Path:
        return self.root.parent

    @property
    def fresh(self) -> Path:
        return self.root / "fresh"

    @property
    def replaced(self) -> Path:
        return self.root / "replaced"

    @property
    def journal(self) -> Path:
        return self.root / "journal"

    def commit(self, outgoing: Iterable[str] = ()) -> None:
        """Move the fresh files into place, and take away ``outgoing`` ones. Hold `exclusive`."""
        incoming = {path.name: sha256(path) for path in sorted(self.fresh.iterdir())}
        self.journal.write_text(json.dumps(incoming), encoding="utf-8")
        try:
            for name in sorted({*outgoing, *incoming}):
                if (self.folder / name).is_file():
                    (self.folder / name).replace(self.replaced / name)
            for name in incoming:
                (self.fresh / name).replace(self.folder / name)
        except BaseException:
            self.roll_back()
            raise

    def roll_back(self) -> None:
        """Put back what an unfinished `commit` took away. It may itself be cut short and rerun."""
        if not any(self.fresh.glob("*")):
            return
        incoming = {}
        # Nothing moves before the journal is whole.
        with suppress(FileNotFoundError, ValueError):
            incoming = json.loads(self.journal.read_text(encoding="utf-8"))
        for path in list(self.folder.iterdir()):
            moved = path.name in incoming and not (self.fresh / path.name).exists()
            if moved and sha256(path) == incoming[path.name]:
                path.replace(self.fresh / path.name)
        self.journal.unlink(missing_ok=True)
        for path in list(self.replaced.glob("*")):
            if (place := self.folder / path.name).exists():
                kept = place.replace(spare_name(place, "edited"))
                LOG.warning("%s changed after a run was cut short. It is kept as %s.", place, kept)
            path.replace(place)

    def discard(self) -> None:
        """Remove the folder, once it holds nothing that belongs elsewhere."""
        self.roll_back()
        shutil.rmtree(self.root, ignore_errors=True)


@contextmanager
def staging(folder: Path) -> Iterator[Staging]:
    """Yield a `Staging` in ``folder``, and turn a failure to write into a plain message."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        with _unwinding_on_termination(), ExitStack() as cleanup:
            folder.mkdir(parents=True, exist_ok=True)
            with exclusive(folder):
                stage = Staging(Path(tempfile.mkdtemp(prefix=PREFIX, dir=folder)))
                cleanup.callback(stage.discard)
                cleanup.enter_context(FileLock(stage.root / "lock"))
                stage.fresh.mkdir()
                stage.replaced.mkdir()
            try:
                yield stage
            except RuntimeError:
                _probe_for_room(stage)
                raise
    except OSError as error:
        if is_staging(folder.parent):
            raise  # The staging around this one knows the user's folder.
        # Libraries wrap the system's own words in theirs.
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        if isinstance(error, FileExistsError):
            reason = "it is a file"
        raise InputError(f"Cannot write to {folder}: {reason}. Choose another place.") from error
    finally:
        for path in created:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other runs from changing a folder, having cleared up after any that were killed."""
    with _passing_lock(folder / f"{PREFIX}lock"):
        for root in filter(is_staging, list(folder.iterdir())):
            # A live run's lock times out, and another user's folder cannot be entered.
            with suppress(TimeoutError, PermissionError, FileNotFoundError):
                with FileLock(root / "lock", timeout=0):
                    pass
                Staging(root).discard()
        yield


def is_staging(path: Path) -> bool:
    """Say whether a path is the root of a `Staging`."""
    named = re.fullmatch(re.escape(PREFIX) + r"[a-z0-9_]{8}", path.name)
    return bool(named) and path.is_dir() and not path.is_symlink()


def spare_name(path: Path, label: str, taken: Collection[str] = ()) -> Path:
    """Return a free name beside a file, such as ``zones.edited.csv``."""
    extension = "".join(path.suffixes[-2:] if path.suffix == ".gz" else path.suffixes[-1:])
    stem = path.name.removesuffix(extension)
    names = (f"{stem}.{label}{f'-{n}' if n > 1 else ''}{extension}" for n in count(1))
    return next(p for p in map(path.with_name, names) if not p.exists() and p.name not in taken)


def sha256(path: Path) -> str:
    """Return the digest of a file. A large one is read once, however often it is asked for."""
    status = path.stat()
    digest = _digest if status.st_size > LARGE_BYTES else _digest.__wrapped__
    return digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.lru_cache(1_000)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _passing_lock(path: Path) -> Iterator[None]:
    """Hold a lock whose file does not stay. filelock tries again if it gets one that is gone."""
    with FileLock(path):
        try:
            yield
        finally:
            # Windows cannot unlink an open file, and there filelock removes it.
            with suppress(OSError):
                path.unlink()


def _probe_for_room(stage: Staging) -> None:
    """Raise the system's own error if files can grow no more. NetCDF says only "HDF error"."""
    largest = max((path.stat().st_size for path in stage.fresh.iterdir()), default=0)
    with (stage.root / "probe").open("wb") as file:
        file.seek(largest)
        file.write(bytes(PROBE_BYTES))


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Let SIGTERM and a closed terminal unwind as Ctrl-C does, unless the program handles them."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        # A second signal must not cut the clearing up short.
        if len(received) == 1:
            raise SystemExit(128 + number)

    in_main = threading.current_thread() is threading.main_thread()
    numbers = [each for each in signal.Signals if in_main and each.name in ("SIGTERM", "SIGHUP")]
    numbers = [each for each in numbers if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        # A library may have turned the exit into an error of its own, as DuckDB does.
        if received:
            raise SystemExit(128 + received[0])
