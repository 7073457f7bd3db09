#!/bin/sh
# Plays the story of README.md in a scratch folder.
set -eu
work=$(mktemp -d)
cp "$(dirname "$0")"/* "$work"
cd "$work"
export BALLAST_STATE_DIR="$work/state"
unset BALLAST_ACCESS

python3 target.py &
target=$!
trap 'kill "$target"; rm -rf "$work"' EXIT
until [ -s target.url ]; do
  kill -0 "$target"
  sleep 0.05
done
TARGET_URL=$(cat target.url)
export TARGET_URL

show() {
  echo "$1: $(wc -l <received.jsonl) received," \
    "$(sqlite3 shop.db 'select count(*) from outbox where sent = 0') unsent"
}

sqlite3 shop.db <shop.sql
echo P0042 >locked.txt
ballast run replicate.toml >/dev/null || [ $? -eq 1 ]
show "one product refused"

sqlite3 shop.db "update products set price = price + 1 where sku in ('P0043', 'P0500')"
ballast run replicate.toml >/dev/null
show "its family held back"

rm locked.txt
ballast resume 1 --retry failed >/dev/null
ballast run replicate.toml >/dev/null
show "after the retry"
