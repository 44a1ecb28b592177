"""What the comparisons share: the binaries, a folder for inputs, and timing in fresh processes."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INPUTS = Path(tempfile.gettempdir()) / "tindra-benchmarks"

Command = Sequence[str | Path]


@cache
def binaries() -> dict[str, str]:
    """Builds the command line and `timed`."""
    return built("--features", "postgres,stream", "--bin", "tindra", "--bench", "timed")


def built(*arguments: str | Path) -> dict[str, str]:
    """The executables of a release build, by name."""
    build = ["cargo", "build", "--release", *map(str, arguments), "--message-format", "json"]
    lines = subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return {item["target"]["name"]: item["executable"] for item in map(json.loads, lines) if item.get("executable")}


def made(name: str, write: Callable[[Path], object]) -> Path:
    """An input, which is written the first time that it is asked for."""
    path = INPUTS / name
    if not path.exists():
        INPUTS.mkdir(exist_ok=True)
        draft = path.with_name(f"draft-{name}")
        write(draft)
        draft.rename(path)
    return path


@dataclass
class Run:
    """One finished process."""

    seconds: float
    peak_bytes: int
    output: str


def run(command: Command) -> Run:
    """Runs a command to its end. GNU time starts it, since a child of this process would inherit its peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        timed = ["time", "--format=%M", f"--output={report.name}", *map(str, command)]
        output = subprocess.run(timed, check=True, stdout=subprocess.PIPE, text=True).stdout
        return Run(time.perf_counter() - start, 1024 * int(report.read()), output)


def reported(command: Command, repeats: int) -> tuple[float, float]:
    """The two numbers that a command prints last, its seconds and a measure of its result, from its fastest run.

    A virtual machine can take longer to hand over memory than a job takes to run, and does so at random.
    """
    runs = [run(command).output.split()[-2:] for _ in range(repeats)]
    return min((float(seconds), float(measure)) for seconds, measure in runs)
