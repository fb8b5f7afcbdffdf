"""What the benchmarks share: wall time and peak memory of a command, and a table to print."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

ECMICRO = [sys.executable, "-m", "ecmicro"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    stdout: str


def cost_of(*command: object) -> Cost:
    """Run a command in a process of its own, so that its memory is measured alone."""
    with tempfile.TemporaryFile("w+") as stdout:
        began = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=stdout)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        stdout.seek(0)
        per_mb = 1024**2 if sys.platform == "darwin" else 1024
        return Cost(seconds, usage.ru_maxrss / per_mb, stdout.read())


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table as soon as it is known."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*headings: str) -> None:
    print_row(*headings)
    print_row(*["---"] * len(headings))


def timed(work):
    """Return the seconds that a call takes, and its result."""
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result
