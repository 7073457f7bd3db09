"""A broker and its workers on loopback TCP."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from harness import BALLAST, ROOT, Bench, Command, wait_until

HANDLER_WORKER = ROOT / "build/bench/noop_worker"


def peak_mib(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def socket_thread_seconds(process: subprocess.Popen[bytes]) -> float:
    """The CPU time of ZeroMQ's thread, which does the encryption and the system calls."""
    stats = (file.read_text() for file in Path(f"/proc/{process.pid}/task").glob("*/stat"))
    fields = next(stat for stat in stats if "(ZMQbg/IO/0)" in stat).rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Fleet(contextlib.ExitStack):
    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench = bench
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=bench.scratch)))
        self.access: list[str | Path] = ["--access", self.folder / "client.access"]
        self.workers: list[subprocess.Popen[bytes]] = []
        self.start_broker()

    def start_broker(self) -> None:
        """A later broker takes the port of the one before."""
        self.broker = self.enter_context(
            self.bench.service(
                [BALLAST, "broker", "--state-dir", self.folder, "--listen", "tcp://127.0.0.1:0"]
            )
        )
        wait_until(lambda: len(list(self.folder.glob("*.access"))) == 2, "the broker")

    def dismiss_workers(self) -> None:
        """All at once, instead of each after the one before has left."""
        for worker in self.workers:
            worker.terminate()

    def add_workers(self, count: int, worker: Command) -> None:
        """The command is given the access file as its last word."""
        for _ in range(count):
            command: Command = [*worker, self.folder / "worker.access"]
            self.workers.append(self.enter_context(self.bench.service(command)))
        self.callback(self.dismiss_workers)
        wait_until(
            lambda: len(self.bench.ask("status", *self.access)["workers"]) == len(self.workers),
            "the workers",
        )
