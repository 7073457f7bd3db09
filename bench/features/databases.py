"""Gives a measurement an empty database of either kind."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Bench, Command

from features import Measure

# Also takes the --db URL, the database's own client, and a table whose column n counts to the size.
MeasureOnDatabase = Callable[[Bench, int, str, Command, str], dict[str, float]]


def on_sqlite(measure: MeasureOnDatabase) -> Measure:
    def with_file(bench: Bench, count: int) -> dict[str, float]:
        numbers = f"(select value as n from generate_series(1, {count}))"
        return measure(bench, count, "sqlite:erp.db", ["sqlite3", "erp.db"], numbers)

    return with_file


@contextlib.contextmanager
def postgres_server(bench: Bench) -> Iterator[str]:
    """Yields the URL of a server that listens only in a folder of its own."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        user: Command = []
        if os.geteuid() == 0:  # PostgreSQL refuses root.
            shutil.chown(folder, "postgres")
            user = ["runuser", "-u", "postgres", "--", "env", "-C", folder]
        bench.run([*user, programs / "initdb", "-N", "-A", "trust", "-U", "bench", folder])
        control: Command = [*user, programs / "pg_ctl", "-D", folder]
        bench.run([*control, "-o", f"-k {folder} -h ''", "-l", f"{folder}/log", "start"])
        try:
            yield f"postgresql://bench@/postgres?host={folder}"
        finally:
            bench.run([*control, "-m", "immediate", "stop"])


def on_postgres(measure: MeasureOnDatabase) -> Measure:
    def with_server(bench: Bench, count: int) -> dict[str, float]:
        with postgres_server(bench) as url:
            numbers = f"generate_series(1::bigint, {count}) n"
            return measure(bench, count, url, ["psql", "-qAt", url], numbers)

    return with_server
