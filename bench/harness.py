"""What every row needs: running and timing programs, and holding them to their work."""

import contextlib
import dataclasses
import json
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BALLAST = ROOT / "build/ballast"
PROGRAMS = ROOT / "bench/programs"
SERVICE_DEADLINE_SECONDS = 30

Command = Sequence[str | Path | int]


class BenchError(Exception):
    """A tool failed, or did not do all of its work."""


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise BenchError(complaint)


def wait_until(ready: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + SERVICE_DEADLINE_SECONDS
    while not ready():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.02)


@dataclasses.dataclass(frozen=True)
class Comparison:
    case: str
    unit: str  # A rate ends in "/s". For any other unit, less is better.
    figures: dict[str, float]  # By tool. One is "ballast".

    def ratio(self, peer: str) -> float:
        """Above 1 where ballast is better."""
        quotient = self.figures["ballast"] / self.figures[peer]
        return quotient if self.unit.endswith("/s") else 1 / quotient


@dataclasses.dataclass(frozen=True)
class Outcome:
    seconds: float
    file: Path  # Holds its output until the next command of that name.
    processes: int  # Started on the whole machine meanwhile.

    @property
    def output(self) -> str:
        return self.file.read_text()


def processes_started() -> int:
    return int(Path("/proc/stat").read_text().split("\nprocesses ")[1].split()[0])


class Bench:
    """One row's scratch folder, in which every program runs."""

    def __init__(self, scratch: Path, quick: bool) -> None:
        self.scratch = scratch
        self.quick = quick
        # Nothing of the user's set-up, such as a fleet or a proxy, may reach a tool.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch),
            "LC_ALL": "C",
            "BALLAST_STATE_DIR": str(scratch / "state"),
        }

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def write(self, name: str, lines: Iterable[object]) -> Path:
        path = self.scratch / name
        with path.open("w") as file:
            file.writelines(f"{line}\n" for line in lines)
        return path

    def run(self, command: Command, name: str = "last") -> Outcome:
        """Times a command from start to exit. Its output goes to a file, as in a batch job."""
        words = [str(word) for word in command]
        output, errors = self.scratch / f"{name}.out", self.scratch / f"{name}.err"
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            before = processes_started()
            start = time.perf_counter()
            code = subprocess.call(
                words,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=self.scratch,
                env=self.environment,
            )
            seconds = time.perf_counter() - start
        require(code == 0, f"{shlex.join(words)} exited {code}: {errors.read_text()[-2000:]}")
        return Outcome(seconds, output, processes_started() - before)

    def run_with_peak(self, command: Command, name: str = "last") -> tuple[Outcome, float]:
        """With its peak memory in MiB. A child of ours would count our memory; one of `time` not."""
        peak = self.scratch / f"{name}.peak"
        return self.run(["time", "-f", "%M", "-o", peak, *command], name), int(
            peak.read_text()
        ) / 1024

    def ask(self, *arguments: str | Path | int) -> Any:
        """What a verb of ballast prints under --json."""
        return json.loads(self.run([BALLAST, *arguments, "--json"]).output)

    def require_done(self, items: int, *place: str | Path) -> None:
        """Holds ballast's latest run to its work."""
        done = self.ask("status", *place)["runs"][0]["counts"]["done"]
        require(done == items, f"ballast finished {done} of {items} keys")

    def medians(self, rounds: int, tools: Mapping[str, Callable[[], float]]) -> dict[str, float]:
        """The tools take turns, so that a busy spell of the machine hits them alike."""
        samples = [
            {name: tool() for name, tool in tools.items()} for _ in range(self.size(rounds, 1))
        ]
        return {name: statistics.median(sample[name] for sample in samples) for name in tools}

    @contextlib.contextmanager
    def service(self, command: Command) -> Iterator[subprocess.Popen[bytes]]:
        with (self.scratch / "services.log").open("ab") as log:
            process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.scratch,
                env=self.environment,
            )
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(SERVICE_DEADLINE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
