"""Cuts the power under a journal, again and again, and checks what a run knows afterwards.

The journal lies on an ext4 image. Shutting that down without flushing its log loses all that was not
synced, as a power cut does. The program's own trace lies outside. Needs root and its own mounts.
"""

import collections
import contextlib
import fcntl
import json
import os
import random
import struct
import subprocess
import tempfile
import time
from pathlib import Path

BALLAST = Path(__file__).resolve().parents[2] / "build/ballast"
SHUT_DOWN, WITHOUT_FLUSHING = 0x8004587D, 2  # EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
KEYS = 600
CUTS = 8
# Every tenth output is too large to travel in its result.
PROGRAM = 'echo $1 >>started; printf "%-$(($1 % 10 ? 8 : 100000))s\\n" $1'
JOB = ["run", "keys", "-j4", "--prefetch=0", "--output=out", "--", "sh", "-c", PROGRAM, "sh", "{}"]


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "nothing happens"
        time.sleep(0.002)


def ballast(*words):
    done = subprocess.run([BALLAST, *words], capture_output=True, text=True, timeout=60)
    assert done.returncode in (0, 3), done.stderr
    return done.stdout


def start(stack, *words):
    process = stack.enter_context(subprocess.Popen([BALLAST, *words], stderr=subprocess.DEVNULL))
    stack.callback(process.kill)
    return process


def started():
    return Path("started").read_text().split()


def mount():
    subprocess.run(["mount", "-o", "loop", "image", "disk"], check=True)


def unmount():
    """The guardian of a killed worker may take a moment to go."""
    wait_until(lambda: subprocess.run(["umount", "disk"], capture_output=True).returncode == 0)


def cut_power(process, starts):
    wait_until(lambda: len(started()) >= starts)
    # First, since ext4 may report success for a sync that the shutdown overtakes.
    process.kill()
    process.wait()
    folder = os.open("disk", os.O_RDONLY)
    fcntl.ioctl(folder, SHUT_DOWN, struct.pack("I", WITHOUT_FLUSHING))
    os.close(folder)
    unmount()
    mount()


def check(place):
    counts = json.loads(ballast("status", "1", "--json", *place))["counts"]
    done = ballast("keys", "1", "--state=done", *place).split()
    twice = [key for key, times in collections.Counter(started()).items() if times > 1]
    assert not twice, f"ran twice: {twice}"
    assert counts["done"] + counts["in_doubt"] == KEYS, counts
    assert counts["in_doubt"] <= 4 * CUTS, counts
    assert set(done) <= set(started()), "a key is done that never ran"
    output = Path("out").read_text() if Path("out").exists() else ballast("output", "1", *place)
    whole = [key.ljust(8 if int(key) % 10 else 100_000) for key in done]
    assert sorted(output.splitlines()) == sorted(whole), "output is missing or damaged"
    return counts


def embedded(stack, moments):
    place = ["--state-dir=disk/state"]
    words = JOB
    for starts in moments:
        cut_power(start(stack, words[0], *place, *words[1:]), starts)
        words = ["resume", "1"]
    ballast(*words, *place)
    return check(place)


def fleet(stack, moments):
    """Only the broker's host loses power, so in the end nothing is in doubt."""
    place = ["--access=client.access"]
    serve = ["broker", "--state-dir=disk/state", "--listen=tcp://127.0.0.1:0"]
    broker = start(stack, *serve)
    for name in ("worker.access", "client.access"):
        wait_until((Path("disk/state") / name).exists)
        subprocess.run(["cp", "-p", f"disk/state/{name}", name], check=True)
    start(stack, "worker", "--access=worker.access", "--slots=4")
    client = start(stack, JOB[0], *place, *JOB[1:])
    for starts in moments:
        cut_power(broker, starts)
        broker = start(stack, *serve)
    assert client.wait(60) == 0
    return check(place)


def main():
    moments = sorted(random.Random(1).sample(range(1, KEYS - 200), CUTS))
    for scene in (embedded, fleet):
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            stack.enter_context(contextlib.chdir(folder))
            Path("keys").write_text("".join(f"{key}\n" for key in range(KEYS)))
            Path("started").touch()
            Path("disk").mkdir()
            subprocess.run(["mkfs.ext4", "-q", "image", "128M"], check=True, capture_output=True)
            mount()
            stack.callback(unmount)
            print(f"{scene.__name__}: after {CUTS} power cuts, {scene(stack, moments)}")


if __name__ == "__main__":
    main()
