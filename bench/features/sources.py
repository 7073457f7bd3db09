"""`ballast plan` on each kind of source and with each way of packing."""

import itertools
import json
import random
from pathlib import Path

from harness import BALLAST, Bench, Command, require

from features import Feature, Measure
from features.databases import on_postgres, on_sqlite

ORDERS = "select 'K' || (n * 7919 % {keys}) as customer, n % 97 as amount from {numbers}"


def plan(bench: Bench, rows: int, *options: str | Path | int) -> float:
    outcome = bench.run([BALLAST, "plan", "-j", 32, *options])
    require(outcome.output.startswith(f"{rows:,} rows"), f"ballast miscounted: {outcome.output}")
    return outcome.seconds


def path_list(bench: Bench, count: int) -> Path:
    generator = random.Random(5)
    return bench.write(
        "paths", (f"/srv/scans/{generator.getrandbits(12)}/{n:x}.tif" for n in range(count))
    )


def lines(bench: Bench, count: int) -> dict[str, float]:
    paths = path_list(bench, count)
    return {
        "ballast": plan(bench, count, paths),
        "sort -u": bench.run(["sort", "-u", paths]).seconds,
    }


def selector(bench: Bench, count: int) -> dict[str, float]:
    return {"ballast": plan(bench, count, "--select", f"cat {path_list(bench, count).name}")}


def ranges(bench: Bench, count: int) -> dict[str, float]:
    numbers = bench.write("numbers", random.Random(6).sample(range(10**12), count))
    job = ["--key-order", "numeric", "--", "true", "{from}", "{to}"]
    return {
        "ballast": plan(bench, count, numbers, *job),
        "sort -n": bench.run(["sort", "-n", numbers]).seconds,
    }


def write_export(bench: Bench, count: int, encoding: str = "utf-8") -> Path:
    """As a spreadsheet saves it: semicolons, quotes, decimal commas and CRLF."""
    generator = random.Random(7)
    rows = (
        f'{n};"Müller; ""{n % 1000}""";K{generator.randrange(count // 3)};{n // 8};'
        f"{generator.randrange(n + 1) if n % 3 else ''};{generator.lognormvariate(3, 1):.0f},50\r\n"
        for n in range(count)
    )
    with (bench.scratch / "export.csv").open("w", encoding=encoding, newline="") as file:
        file.writelines(itertools.chain(["id;name;customer;batch;parent;amount\r\n"], rows))
    return Path(file.name)


def table(*options: str, encoding: str = "utf-8") -> Measure:
    def measure(bench: Bench, count: int) -> dict[str, float]:
        export = write_export(bench, count, encoding)
        return {"ballast": plan(bench, count, export, "--weight", "amount", *options)}

    return measure


def json_lines(bench: Bench, count: int) -> dict[str, float]:
    events = bench.write(
        "events.jsonl",
        (
            json.dumps({"tags": ["a", "é"], "user": {"id": n * 7919 % (count // 3)}, "at": n / 7})
            for n in range(count)
        ),
    )
    return {
        "ballast": plan(bench, count, events, "--key", "/user/id"),
        "jq": bench.run(["jq", ".user.id", events]).seconds,
    }


def file_tree(bench: Bench, count: int) -> dict[str, float]:
    for n in range(count):
        folder = bench.scratch / f"tree/{n // 2500}/{n // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(n)).touch()
    return {
        "ballast": plan(bench, count, "--files", "tree"),
        "find": bench.run(["find", "tree", "-type", "f", "-printf", "%s %p\n"]).seconds,
    }


def query(bench: Bench, count: int, url: str, client: Command, numbers: str) -> dict[str, float]:
    orders = ORDERS.format(keys=count // 3, numbers=numbers)
    if client[0] == "psql":
        client = [*client, "-c"]
    bench.run([*client, f"create table orders as {orders}"])
    select = "select customer, amount from orders"
    job = ["--db", url, "--query", select, "--key", "customer", "--weight", "amount"]
    peer = bench.run([*client, select]).seconds
    return {"ballast": plan(bench, count, *job), str(client[0]): peer}


FEATURES = (
    Feature("plan, distinct lines", 3_000_000, "rows", lines),
    Feature("plan, a selector", 3_000_000, "rows", selector),
    Feature("plan, a spreadsheet's CSV", 3_000_000, "rows", table("--key", "customer")),
    Feature("plan, in UTF-16", 3_000_000, "rows", table("--key", "customer", encoding="utf-16")),
    Feature("plan, JSON Lines", 3_000_000, "rows", json_lines),
    Feature("plan, a file tree", 300_000, "files", file_tree),
    Feature("plan, SQLite", 3_000_000, "rows", on_sqlite(query)),
    Feature("plan, PostgreSQL", 3_000_000, "rows", on_postgres(query)),
    Feature("plan, --group", 3_000_000, "rows", table("--key", "id", "--group", "batch")),
    Feature("plan, --parent", 3_000_000, "rows", table("--key", "id", "--parent", "parent")),
    Feature("plan, --packets 1000", 3_000_000, "rows", table("--key", "id", "--packets", "1000")),
    Feature("plan, ranges", 3_000_000, "rows", ranges),
)
