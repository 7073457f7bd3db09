#!/bin/sh
# Plays the story of README.md in a scratch folder.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")"/* "$work"
cd "$work"
export BALLAST_STATE_DIR="$work/state"
unset BALLAST_ACCESS

show() {
  echo "$1: $(sqlite3 new.db "select count(*) || ' accounts, ' || sum(cents) from accounts") cents"
}

sqlite3 legacy.db <legacy.sql
ballast run migrate.toml || [ $? -eq 1 ]
show "one packet failed"

sqlite3 legacy.db "update customers set since = '28.02.1998' where number = 117"
ballast resume --retry failed
show "after the correction"

ballast report >&2
