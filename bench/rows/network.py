"""The rows that go through loopback TCP."""

import contextlib
import http.server
import json
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from fleet import HANDLER_WORKER, Fleet
from harness import BALLAST, PROGRAMS, Bench, Command, Comparison, require, wait_until
from rows.planning import python_with_peers

DEBIAN_PYTHON = "/usr/bin/python3"  # The one that sees python3-redis.
WORKERS = ("a", "b")
BULK = 100
SENDERS = 4


def dispatch_by_ballast(
    bench: Bench, keys: Path, count: int, worker: Command, executor: Command
) -> float:
    with Fleet(bench) as fleet:
        fleet.add_workers(len(WORKERS), worker)
        outcome = bench.run([BALLAST, "run", keys, *fleet.access, "--packet-items", 1, *executor])
        bench.require_done(count, *fleet.access)
    return count / outcome.seconds


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def redis_server(bench: Bench, *options: str | int) -> Iterator[int]:
    """Yields its port."""
    port = free_port()
    folder = bench.scratch / f"redis-{time.monotonic_ns()}"
    folder.mkdir()
    place: Command = ["--bind", "127.0.0.1", "--port", port, "--dir", folder]
    with bench.service(["redis-server", *place, "--save", "", "--unixsocket", "ready", *options]):
        # Redis makes this file once it has its port, so the port is known to be ours.
        wait_until((folder / "ready").exists, "Redis")
        yield port


def dispatch_by_redis(bench: Bench, keys: Path, count: int) -> float:
    durable = ("--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", 0)
    queue: Command = [DEBIAN_PYTHON, PROGRAMS / "redis_streams.py"]

    def ask(*words: str) -> str:
        return bench.run(["redis-cli", "-h", "127.0.0.1", "-p", port, *words]).output

    def all_acknowledged() -> bool:
        fields = ask("xinfo", "groups", "work").splitlines()
        group = dict(zip(fields[::2], fields[1::2], strict=True))
        return group["entries-read"] == str(count) and group["pending"] == "0"

    with contextlib.ExitStack() as services:
        port = services.enter_context(redis_server(bench, *durable))
        ask("xgroup", "create", "work", "workers", "0", "mkstream")
        for name in WORKERS:
            services.enter_context(bench.service([*queue, "consume", port, name]))
        wait_until(lambda: f"blocked_clients:{len(WORKERS)}" in ask("info"), "the consumers")
        start = time.perf_counter()
        bench.run([*queue, "produce", port, keys])
        wait_until(all_acknowledged, "Redis's consumers to finish")
        return count / (time.perf_counter() - start)


def dispatch(bench: Bench) -> Iterator[Comparison]:
    count = bench.size(1_000_000, 5000)
    keys = bench.write("keys", range(count))
    tools = {
        "ballast": lambda: dispatch_by_ballast(
            bench, keys, count, [HANDLER_WORKER], ["--handler", "noop"]
        ),
        "Redis Streams": lambda: dispatch_by_redis(bench, keys, count),
    }
    case = f"{count:,} no-op packets through a broker to {len(WORKERS)} workers"
    yield Comparison(case, "packets/s", bench.medians(3, tools))


def coprocess(bench: Bench) -> Iterator[Comparison]:
    count = bench.size(1_000_000, 10_000)
    fewer = count // 200
    keys = bench.write("keys", range(count))
    python = python_with_peers()
    worker: Command = [BALLAST, "worker", "--slots", 1, "--access"]
    executor: Command = ["--coprocess", "--", python, PROGRAMS / "noop_coprocess.py"]

    def rate(program: str, *words: int) -> float:
        return fewer / float(bench.run([python, PROGRAMS / program, *words, fewer]).output)

    figures = {
        "ballast": dispatch_by_ballast(bench, keys, count, worker, executor),
        "Parsl": rate("parsl_tasks.py"),
        "Dask": rate("dask_tasks.py"),
    }
    with redis_server(bench) as port, bench.service([python, PROGRAMS / "celery_tasks.py", port]):
        figures["Celery"] = rate("celery_tasks.py", port)
    yield Comparison(f"{count:,} no-op packets to two Python processes", "packets/s", figures)


@contextlib.contextmanager
def mock_api(bodies: list[bytes]) -> Iterator[str]:
    """Accepts every POST and keeps its body. Yields the URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/orders"
        finally:
            server.shutdown()


def http_bulk(bench: Bench) -> Iterator[Comparison]:
    count = bench.size(100_000, 2000)
    rows = [
        json.dumps({"id": key, "name": f"item {key}", "price": key % 997}) for key in range(count)
    ]
    source = bench.write("rows.jsonl", rows)
    files = [
        bench.write(f"{first}.json", [f"[{','.join(rows[first : first + BULK])}]"])
        for first in range(0, count, BULK)
    ]
    calls = bench.write("calls", (f"@{file.name}" for file in files))
    bodies: list[bytes] = []

    def rate(command: Command) -> float:
        bodies.clear()
        seconds = bench.run(command).seconds
        received = sorted(row["id"] for body in bodies for row in json.loads(body))
        require(received == list(range(count)), f"{command[0]} lost or repeated rows")
        return count / seconds

    with mock_api(bodies) as url:
        ours: Command = [
            BALLAST,
            "run",
            source,
            "--key",
            "id",
            "--http",
            url,
            "--bulk",
            BULK,
            "-j",
            SENDERS,
        ]
        curl: Command = [
            "xargs",
            "-a",
            calls,
            "-P",
            SENDERS,
            "-n",
            1,
            "curl",
            "-fsS",
            url,
            "--json",
        ]
        figures = bench.medians(
            3, {"ballast": lambda: rate(ours), "xargs with curl": lambda: rate(curl)}
        )
    yield Comparison(f"{count:,} rows, {BULK} to a call, {SENDERS} senders", "rows/s", figures)
