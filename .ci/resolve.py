"""Check that constraints.txt resolves to wheels, all of them pinned, wherever ecmicro is served.

pip install uv && python .ci/resolve.py
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.11.2", "3.12", "3.13", "3.14")
# The table in docs/installing.md says the same.
SERVED = {
    "x86_64-manylinux_2_28": PYTHONS,
    "aarch64-manylinux_2_28": PYTHONS,
    "x86_64-pc-windows-msvc": PYTHONS,
    "aarch64-apple-darwin": PYTHONS,
    "x86_64-apple-darwin": PYTHONS[:-1],
}
OLDEST_MACOS = {"aarch64-apple-darwin": "14.0", "x86_64-apple-darwin": "13.0"}
# PyTorch chooses its own GPU libraries, and its CPU build has none.
GPU_LIBRARIES = ("nvidia-", "cuda-", "triton")


def fault_of(platform: str, python: str) -> str:
    """Return why the pins do not serve this platform and Python, or nothing if they do."""
    command = (
        "uv pip compile pyproject.toml --extra test --extra lint -c constraints.txt --quiet "
        "--only-binary :all: --no-header --no-annotate "
        f"--python-platform {platform} --python-version {python}"
    )
    macos = {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS[platform]} if platform in OLDEST_MACOS else {}
    result = subprocess.run(
        [sys.executable, "-m", *command.split()],
        cwd=ROOT,
        env=os.environ | macos,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        return result.stderr.strip() or f"uv ended with status {result.returncode}"
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = {line.partition(";")[0] for line in lines}
    loose = [p for p in result.stdout.split() if p not in pins and not p.startswith(GPU_LIBRARIES)]
    return f"not pinned: {' '.join(loose)}" if loose else ""


def main() -> int:
    failed = False
    for platform, pythons in SERVED.items():
        for python in pythons:
            fault = fault_of(platform, python)
            print(f"{platform}, Python {python}: {fault or 'ok'}", flush=True)
            failed |= bool(fault)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
