"""The rows that ask how far one broker goes. They have targets instead of peers."""

import concurrent.futures
import dataclasses
import json
import statistics
import time
from collections.abc import Iterator

from fleet import HANDLER_WORKER, Fleet, peak_mib, socket_thread_seconds
from harness import BALLAST, ROOT, Bench, Command, Comparison, require

STATUS_PAUSE_SECONDS = 0.05
STATUS_TARGET_MS = 100


@dataclasses.dataclass(frozen=True)
class WatchedRun:
    seconds: float
    client_mib: float
    status_ms: list[float]
    progress: list[tuple[float, int]]  # When, and how many were done.

    def seconds_between(self, first: float, last: float) -> float:
        """From one count of done packets to another, between the samples around each."""

        def when(done: float) -> float:
            after = next(at for at, (_, count) in enumerate(self.progress) if count >= done)
            (start, before), (end, count) = (self.progress[max(after - 1, 0)], self.progress[after])
            return end - (end - start) * (count - done) / max(count - before, 1)

        return when(last) - when(first)


def watch_run(bench: Bench, fleet: Fleet, count: int, handler: str = "noop") -> WatchedRun:
    """Runs one-key packets, and asks for the status all the while."""
    keys = bench.write("keys", range(count))
    run: Command = [BALLAST, "run", keys, *fleet.access, "--packet-items", 1, "--handler", handler]
    status_ms: list[float] = []
    progress: list[tuple[float, int]] = []
    with concurrent.futures.ThreadPoolExecutor() as threads:
        client = threads.submit(bench.run_with_peak, run, "client")
        ended = False
        while not ended:
            ended = client.done()
            status = bench.run([BALLAST, "status", *fleet.access, "--json"])
            status_ms.append(1000 * status.seconds)
            for latest in json.loads(status.output)["runs"][:1]:
                progress.append((time.perf_counter(), latest["counts"]["done"]))
            time.sleep(STATUS_PAUSE_SECONDS)
        outcome, mib = client.result()
    bench.require_done(count, *fleet.access)
    return WatchedRun(outcome.seconds, mib, status_ms, progress)


def against(case: str, unit: str, figure: float, target: float) -> Comparison:
    return Comparison(case, unit, {"ballast": figure, "target": target})


def status_figures(run: WatchedRun) -> Iterator[Comparison]:
    yield against(
        "status meanwhile, median", "ms", statistics.median(run.status_ms), STATUS_TARGET_MS
    )
    yield against("status meanwhile, slowest", "ms", max(run.status_ms), STATUS_TARGET_MS)


def many_packets(bench: Bench) -> Iterator[Comparison]:
    count = bench.size(10_000_000, 100_000)
    runs = []
    for packets in (count // 10, count):
        with Fleet(bench) as fleet:
            fleet.add_workers(2, [HANDLER_WORKER])
            runs.append(watch_run(bench, fleet, packets))
            mib = runs[-1].client_mib + sum(map(peak_mib, [fleet.broker, *fleet.workers]))
    small, large = runs
    case = f"{count:,} one-key packets in {large.seconds:.1f} s"
    yield against(f"{case}: the peaks of client, broker and workers added", "MiB", mib, 1024)
    yield against("against a tenth of the packets", "x the time", large.seconds / small.seconds, 12)
    # The first and the last hundredth hold the start and the end of the run, which no sample brackets.
    first, last = (large.seconds_between(at * count, (at + 0.1) * count) for at in (0.01, 0.89))
    yield against("the last tenth against the first", "x the time", last / max(first, 1e-9), 1)
    yield from status_figures(large)


def many_workers(bench: Bench) -> Iterator[Comparison]:
    workers = bench.size(1000, 20)
    with Fleet(bench) as fleet:
        fleet.add_workers(workers, [HANDLER_WORKER])
        for handler, what, count in (
            ("nap", "packets of about 1 s", bench.size(10, 1) * workers),
            ("noop", "no-op packets", bench.size(10_000_000, 20_000)),
        ):
            run = watch_run(bench, fleet, count, handler)
            case = f"{count:,} {what} on {workers:,} worker processes"
            yield Comparison(case, "packets/s", {"ballast": count / run.seconds})
            yield from status_figures(run)
        mib = run.client_mib + peak_mib(fleet.broker)
        yield against("the peaks of client and broker added", "MiB", mib, 1024)
        seen = bench.ask("status", *fleet.access)["workers"]
        require(len(seen) == workers, f"only {len(seen)} of {workers} workers stayed")


def estimate(bench: Bench) -> Iterator[Comparison]:
    real_workers, count = bench.size(1000, 20), bench.size(200_000, 5000)
    with Fleet(bench) as fleet:
        fleet.add_workers(real_workers, [HANDLER_WORKER])
        # With one slot each and nothing held ahead, a packet is one message each way.
        job: Command = ["--packet-items", 1, "--prefetch", 0, "--handler", "noop"]
        before = socket_thread_seconds(fleet.broker)
        bench.run([BALLAST, "run", bench.write("keys", range(count)), *fleet.access, *job])
        socket_ns = round(1e9 * (socket_thread_seconds(fleet.broker) - before) / (2 * count))
    case = f"the socket thread's CPU for a message, with {real_workers:,} real workers"
    yield Comparison(case, "us", {"ballast": socket_ns / 1000})

    workers = bench.size(10_000, 100)
    for packet_ms in (10_000, 1000, 100, 1):
        for delay_ms in (1, 10, 50):
            model: Command = [ROOT / "build/bench/fleet_model", bench.scratch, workers, delay_ms]
            result = json.loads(bench.run([*model, packet_ms, socket_ns]).output)
            yield Comparison(
                f"{workers:,} workers of {result['slots']} slots, {delay_ms} ms away, packets of "
                f"{packet_ms:,} ms: the broker is {result['broker_busy']:.0%} busy, with "
                f"{result['messages']:,.0f} messages/s",
                "packets/s",
                {"ballast": result["rate"], "every slot busy": result["most"]},
            )
