"""The rows in which a tool starts programs on this machine."""

import functools
import heapq
import json
import random
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import BALLAST, PROGRAMS, Bench, Command, Comparison, require

SLOTS = 32
START_SECONDS = 0.05


def xargs(keys: Path, slots: int, per_call: int = 1) -> Command:
    return ["xargs", "-a", keys, "-P", slots, "-n", per_call]


def parallel(bench: Bench, keys: Path, slots: int) -> Command:
    if not (bench.scratch / ".parallel").exists():
        # Its first run in a new home folder measures the system, which it should not be timed for.
        bench.run(["parallel", "--will-cite", "-X", "true", ":::", "1"])
    return ["parallel", "--will-cite", "-a", keys, "-j", slots]


def time_one_each(bench: Bench, command: Command, keys: int) -> float:
    """For programs that leave no trace, the kernel's count of processes is the witness."""
    outcome = bench.run(command)
    require(outcome.processes > keys, f"{command[0]} started too few processes for {keys} keys")
    if command[0] == BALLAST:
        bench.require_done(keys)
    return outcome.seconds


def process_per_key(bench: Bench) -> Iterator[Comparison]:
    count = bench.size(10_000, 200)
    keys = bench.write("keys", range(count))
    fewer = bench.write("fewer", range(count // 5))

    def rate(command: Command, keys: int = count) -> float:
        return keys / time_one_each(bench, command, keys)

    for slots in (2, 8):
        commands: dict[str, Command] = {
            "ballast": [BALLAST, "run", keys, "-j", slots, "--", "/bin/true", "{}"],
            "xargs": [*xargs(keys, slots), "/bin/true"],
        }
        figures = bench.medians(3, {n: functools.partial(rate, c) for n, c in commands.items()})
        figures["GNU parallel"] = rate([*parallel(bench, fewer, slots), "/bin/true"], count // 5)
        yield Comparison(f"{count:,} x true on {slots} slots", "keys/s", figures)


def receipts(bench: Bench) -> Iterator[Comparison]:
    count = bench.size(1_000_000, 1000)
    keys = bench.write("keys", (f"C-{number}" for number in range(count)))

    def seconds(*options: str) -> float:
        program = ["printf", r"billed %s\n", "{keys}"]
        outcome = bench.run([BALLAST, "run", keys, *options, "--", *program])
        require(outcome.output.count("\n") == count, "not every key was printed once")
        bench.require_done(count)
        return outcome.seconds

    tools = {
        "ballast": functools.partial(seconds, "--done-line", r"^billed (\S+)"),
        "without receipts": functools.partial(seconds),
    }
    yield Comparison(f"{count:,} keys with a done line each", "s", bench.medians(9, tools))


def cold_start(bench: Bench) -> Iterator[Comparison]:
    keys = bench.write("keys", ["one"])

    def milliseconds(command: Command) -> float:
        outcome = bench.run([*command, "/bin/echo", "{}"])
        require(outcome.output == "one\n", f"{command[0]} did not run the key")
        return outcome.seconds * 1000

    tools = {
        "ballast": lambda: milliseconds([BALLAST, "run", keys, "--"]),
        "GNU parallel": lambda: milliseconds(parallel(bench, keys, 1)),
    }
    yield Comparison("one key, embedded", "ms", bench.medians(21, tools))


def sleeps(shares: Sequence[float], total: float) -> list[str]:
    """Keys that are their own duration in seconds. Digits below a microsecond make them distinct."""
    scale = total / sum(shares)
    return [f"{share * scale:.6f}{index:05d}" for index, share in enumerate(shares)]


def lower_bound(keys: Sequence[str]) -> float:
    seconds = [float(key) for key in keys]
    return max(sum(seconds) / SLOTS, *seconds)


def run_weighted(bench: Bench, keys: Sequence[str], weights: Sequence[object]) -> Command:
    rows = (f"{key},{weight}" for key, weight in zip(keys, weights, strict=True))
    table = bench.write("keys.csv", ["key,cost", *rows])
    return [BALLAST, "run", table, "--key", "key", "--weight", "cost", "-j", SLOTS, "--"]


def skew(bench: Bench) -> Iterator[Comparison]:
    generator = random.Random(1)
    count, total = bench.size(2000, 100), bench.size(160, 8)
    # Capped, since one sleep longer than all the rest would make every tool look perfect.
    keys = sleeps([min(generator.paretovariate(1.2), 200) for _ in range(count)], total)
    shuffled = bench.write("shuffled", keys)
    heaviest_first = sorted(keys, key=float, reverse=True)
    by_hand = bench.write("sorted", heaviest_first)
    commands: dict[str, Command] = {
        "ballast": [*run_weighted(bench, keys, keys), "sleep", "{}"],
        "xargs": [*xargs(shuffled, SLOTS), "sleep"],
        "sorted xargs": [*xargs(by_hand, SLOTS), "sleep"],
        "GNU parallel": [*parallel(bench, shuffled, SLOTS), "sleep"],
    }
    bound = lower_bound(keys)

    def against_bound(command: Command) -> float:
        return time_one_each(bench, command, count) / bound

    tools = {name: functools.partial(against_bound, each) for name, each in commands.items()}
    figures = bench.medians(3, tools)
    require(min(figures.values()) >= 1, "a tool beat the lower bound, so it skipped work")
    yield Comparison(
        f"{count:,} Pareto sleeps on {SLOTS} slots, bound {bound:.2f} s", "x bound", figures
    )

    def second_run(name: int) -> tuple[float, float]:
        job: Command = [shuffled, "--name", f"job-{name}", "-j", SLOTS, "--", "sleep", "{}"]
        time_one_each(bench, [BALLAST, "run", *job], count)
        plan = json.loads(bench.run([BALLAST, "plan", "--json", *job]).output)
        return time_one_each(bench, [BALLAST, "run", *job], count), plan["forecast_seconds"]

    second, forecast = statistics.median_low(map(second_run, range(bench.size(3, 1))))
    yield Comparison(
        f"the same without weights, second run, forecast {forecast / second - 1:+.1%} off",
        "x bound",
        {"ballast": second / bound, **{name: figures[name] for name in ("xargs", "sorted xargs")}},
    )


def best_xargs_batch(keys: Sequence[str]) -> int:
    """The -n with which xargs ends soonest, found by simulating every one."""
    seconds = [float(key) for key in keys]

    def finish(size: int) -> float:
        free_at = [0.0] * SLOTS
        for first in range(0, len(seconds), size):
            heapq.heapreplace(
                free_at, free_at[0] + START_SECONDS + sum(seconds[first : first + size])
            )
        return max(free_at)

    return min(range(1, len(keys) // SLOTS + 2), key=finish)


def legacy_program(bench: Bench) -> Iterator[Comparison]:
    generator = random.Random(2)
    count, total = bench.size(20_000, 400), bench.size(160, 4)
    heaviest_first = sleeps([rank**-0.7 for rank in range(1, count + 1)], total)
    shuffled = generator.sample(heaviest_first, count)
    bound = START_SECONDS + lower_bound(shuffled)

    def against_bound(command: Command, *placeholder: str) -> float:
        outcome = bench.run([*command, PROGRAMS / "legacy", str(START_SECONDS), *placeholder])
        require(
            sorted(outcome.output.split()) == sorted(shuffled),
            f"{command[0]} lost or repeated keys",
        )
        return outcome.seconds / bound

    for order, keys in (("shuffled", shuffled), ("heaviest first", heaviest_first)):
        listed = bench.write("keys", keys)
        batch = best_xargs_batch(keys)
        wrong = [f"{float(key) * generator.uniform(0.7, 1.3):.9f}" for key in keys]
        peers = {
            f"xargs -n {batch}": against_bound(xargs(listed, SLOTS, batch)),
            "parallel -X": against_bound([*parallel(bench, listed, SLOTS), "-X"]),
        }
        for quality, weights in (("true weights", keys), ("weights off by up to 30%", wrong)):
            figures = {
                "ballast": against_bound(run_weighted(bench, keys, weights), "{keys}"),
                **peers,
            }
            case = f"{count:,} keys, {order}, {quality}, bound {bound:.2f} s"
            yield Comparison(case, "x bound", figures)
