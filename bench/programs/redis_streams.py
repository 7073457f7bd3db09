"""A work queue on Redis Streams, in batches of 1,000.

redis_streams.py produce PORT FILE   adds each line of the file
redis_streams.py consume PORT NAME   takes and acknowledges entries until it is ended
"""

import importlib
import itertools
import socket
import sys

BATCH = 1000
XADD = b"*5\r\n$4\r\nXADD\r\n$4\r\nwork\r\n$1\r\n*\r\n$1\r\nk\r\n$%d\r\n%b\r\n"


def produce(port: int, path: str) -> None:
    """Speaks the protocol itself: the client library would be slower than the server."""
    with socket.create_connection(("127.0.0.1", port)) as server, open(path, "rb") as file:
        while keys := [line[:-1] for line in itertools.islice(file, BATCH)]:
            server.sendall(b"".join(XADD % (len(key), key) for key in keys))
            lines_due = 2 * len(keys)
            while lines_due > 0:
                reply = server.recv(1 << 16)
                if not reply or b"-ERR" in reply:
                    sys.exit(f"Redis refused a batch: {reply[:200]!r}")
                lines_due -= reply.count(b"\n")


def consume(port: int, name: str) -> None:
    client = importlib.import_module("redis").Redis("127.0.0.1", port)
    client.response_callbacks.clear()  # Raw replies, for the same reason.
    while True:
        for _, entries in client.xreadgroup("workers", name, {"work": ">"}, count=BATCH, block=0):
            client.xack("work", "workers", *[entry[0] for entry in entries])


if __name__ == "__main__":
    {"produce": produce, "consume": consume}[sys.argv[1]](int(sys.argv[2]), sys.argv[3])
