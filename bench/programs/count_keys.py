"""count_keys.py polars|duckdb FILE: counts rows per customer, sorts by count, prints the totals.

Its last line has the seconds that this took, without starting Python and loading the library.
"""

import importlib
import sys
import time


def with_polars(path: str) -> tuple[int, int]:
    polars = importlib.import_module("polars")
    table = polars.scan_csv(path, infer_schema=False)
    counts = table.group_by("customer").len().sort("len", descending=True).collect()
    return counts["len"].sum(), counts.height


def with_duckdb(path: str) -> tuple[int, int]:
    database = importlib.import_module("duckdb").connect(
        config={"autoinstall_known_extensions": False}
    )
    database.execute("set enable_progress_bar = false")
    database.execute(
        "create table counts as select customer, count(*) as n"
        " from read_csv(?, all_varchar = true) group by customer order by n desc",
        [path],
    )
    rows, keys = database.execute("select sum(n), count(*) from counts").fetchone()
    return rows, keys


if __name__ == "__main__":
    importlib.import_module(sys.argv[1])
    start = time.perf_counter()
    print(*{"polars": with_polars, "duckdb": with_duckdb}[sys.argv[1]](sys.argv[2]))
    print(time.perf_counter() - start)
