"""The rows in which nothing runs: how fast a plan is made, and how even it is."""

import collections
import functools
import itertools
import random
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import BALLAST, PROGRAMS, ROOT, Bench, Command, Comparison, require

PIPELINE = (
    'tail -n +2 "$1" | cut -d, -f2 | sort | uniq -c | sort -rn'
    " | awk '{ rows += $1 } END { print rows, NR }'"
)


def python_with_peers() -> Path:
    venv = ROOT / "build/peers"
    if not (venv / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install: list[str | Path] = [
        venv / "bin/pip",
        "install",
        "-qr",
        ROOT / "bench/requirements.txt",
    ]
    subprocess.run(install, check=True, stdout=sys.stderr)
    return venv / "bin/python"


def write_orders(bench: Bench, rows: int) -> tuple[Path, int]:
    """A table of about 36 bytes a row, and its number of keys: a tenth of its rows."""
    generator = random.Random(3)
    names = [f"C{number:08d}" for number in generator.sample(range(10**8), rows // 10)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(names) + 1)))
    customers = names + generator.choices(names, cum_weights=zipf, k=rows - len(names))
    generator.shuffle(customers)
    lines = (
        f"{order},{customer},2026-03-{order % 19 + 10},{order * 7 % 900 + 100}.{order % 90 + 10}"
        for order, customer in enumerate(customers)
    )
    return bench.write("orders.csv", itertools.chain(["id,customer,day,amount"], lines)), len(names)


def planning(bench: Bench) -> Iterator[Comparison]:
    python = python_with_peers()
    rows = bench.size(10_000_000, 50_000)
    table, keys = write_orders(bench, rows)
    plan: Command = ["plan", table, "--key", "customer", "-j", 32]
    packed = [key for packet in bench.ask(*plan)["packets"] for key in packet["keys"]]
    require(len(packed) == len(set(packed)) == keys, "ballast's plan does not hold each key once")
    peak_mib: dict[str, float] = collections.defaultdict(float)

    def seconds(name: str, command: Command) -> float:
        outcome, mib = bench.run_with_peak(command)
        peak_mib[name] = max(peak_mib[name], mib)
        totals = outcome.output.replace(",", "").split()
        require(str(rows) in totals and str(keys) in totals, f"{name} miscounted: {outcome.output}")
        return float(totals[-1]) if command[0] == python else outcome.seconds

    commands: dict[str, Command] = {
        "ballast": [BALLAST, *plan],
        "sort | uniq": ["sh", "-c", PIPELINE, "sh", table],
        "polars": [python, PROGRAMS / "count_keys.py", "polars", table],
        "DuckDB": [python, PROGRAMS / "count_keys.py", "duckdb", table],
    }
    times = bench.medians(3, {n: functools.partial(seconds, n, c) for n, c in commands.items()})
    case = f"{rows:,} rows ({table.stat().st_size / 1e6:.0f} MB), {keys:,} keys"
    yield Comparison(f"{case}: time", "s", times)
    yield Comparison(f"{case}: peak memory", "MiB", dict(peak_mib))


def excess(
    tool: str, packets: Sequence[Sequence[int]], weights: Sequence[int], count: int
) -> float:
    """The heaviest packet over the lower bound. A packet lists indexes into `weights`."""
    placed = sorted(itertools.chain.from_iterable(packets))
    require(placed == list(range(len(weights))), f"{tool} lost or repeated keys")
    require(len(packets) <= count, f"{tool} made too many packets")
    heaviest = max(sum(weights[key] for key in packet) for packet in packets)
    return heaviest / max(sum(weights) / count, *weights)


def compare_balance(bench: Bench, shape: str, weights: Sequence[int], count: int) -> Comparison:
    table = bench.write("keys.csv", ["key,size", *(f"{k},{w}" for k, w in enumerate(weights))])
    plan = bench.ask("plan", table, "--key", "key", "--weight", "size", "--packets", count)
    ours = [[int(key) for key in packet["keys"]] for packet in plan["packets"]]

    sizes = bench.write("sizes", (f"{weight} {key}" for key, weight in enumerate(weights)))
    theirs = collections.defaultdict(list)
    for line in bench.run(["fpart", "-n", count, "-a", "-i", sizes]).output.splitlines():
        part, _, key = line.split("\t")
        theirs[part].append(int(key))

    figures = {
        "ballast": excess("ballast", ours, weights, count),
        "fpart": excess("fpart", list(theirs.values()), weights, count),
    }
    return Comparison(f"{len(weights):,} {shape} weights in {count} packets", "x bound", figures)


def balance(bench: Bench) -> Iterator[Comparison]:
    generator = random.Random(4)
    zipf = [round(1e6 * rank**-0.7) for rank in range(1, bench.size(100_000, 2000) + 1)]
    yield compare_balance(bench, "Zipf", generator.sample(zipf, len(zipf)), 32)
    for keys, count in ((200, 64), (40, 16)):
        weights = [round(1e4 * generator.lognormvariate(0, 0.35)) for _ in range(keys)]
        yield compare_balance(bench, "log-normal", weights, count)
