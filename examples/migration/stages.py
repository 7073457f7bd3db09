#!/usr/bin/env python3
"""The three stages of the migration. Each passes JSON lines to the next."""

import json
import sqlite3
import sys
from datetime import date
from decimal import Decimal


def read(numbers: list[str]) -> None:
    legacy = sqlite3.connect("file:legacy.db?mode=ro", uri=True)
    for number in numbers:
        row = legacy.execute("select * from customers where number = ?", [number]).fetchone()
        print(json.dumps(row))


def convert() -> None:
    for number, name, since, balance in map(json.loads, sys.stdin):
        last, first = name.title().split(", ")
        try:
            day = date(*map(int, reversed(since.split("."))))
        except ValueError:
            sys.exit(f"customer {number}: {since} is no date")
        cents = int(Decimal(balance.replace(",", ".")) * 100)
        print(json.dumps([number, f"{first} {last}", day.isoformat(), cents]))


def write() -> None:
    # One transaction, so that a packet whose write fails can be run again.
    with sqlite3.connect("new.db") as new:
        new.execute("create table if not exists accounts (id primary key, name, since, cents)")
        new.executemany("insert into accounts values (?, ?, ?, ?)", map(json.loads, sys.stdin))


if sys.argv[1] == "read":
    read(sys.argv[2:])
else:
    {"convert": convert, "write": write}[sys.argv[1]]()
