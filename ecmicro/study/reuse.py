"""What each stage left behind, kept with the results so that a rerun can pass over it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ecmicro
from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.io.files import expand_paths
from ecmicro.io.staging import sha256
from ecmicro.io.state import load_state, save_state

if TYPE_CHECKING:
    from ecmicro.plots.layers import ImageLayer
    from ecmicro.report.content import Section

FILE = "stages.zip"


@dataclass(frozen=True)
class Trace:
    """The whole effect of one stage.

    Attributes
    ----------
    key
        A digest of all that it depends on.
    inputs, outputs
        The names and globs that it read, and the digests of the files that it wrote.
    kept
        Plain data from which later stages get what they need of it.
    """

    key: str = ""
    inputs: list[str] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    map_layers: list[ImageLayer] = field(default_factory=list)
    skipped: str | None = None
    kept: Any = None

    def is_intact_in(self, folder: Path) -> bool:
        """Say whether its files are as it wrote them."""
        paths = {folder / name: digest for name, digest in self.outputs.items()}
        return all(path.is_file() and sha256(path) == digest for path, digest in paths.items())


def key_of(settings: object, inputs: list[Path], earlier: list[str]) -> str:
    """Return the digest of a stage's settings, its files' contents and the keys before it."""
    try:
        contents = [(path.name, sha256(path)) for path in (expand_paths(inputs) if inputs else ())]
    except (InputError, OSError):
        return ""
    # Two commits can bear one version number.
    code = max(path.stat().st_mtime_ns for path in Path(ecmicro.__file__).parent.rglob("*.py"))
    text = json.dumps([ecmicro.__version__, code, settings, contents, earlier], default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def load_traces(folder: Path) -> dict[str, Trace]:
    """Return the traces of an earlier run. Any that cannot be read are simply made again."""
    try:
        return load_state(folder / FILE, dict)
    except InputError:
        return {}


def save_traces(traces: dict[str, Trace], folder: Path) -> None:
    """Write the traces beside the results."""
    save_state(traces, folder / FILE)
