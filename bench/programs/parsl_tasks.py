"""parsl_tasks.py COUNT: runs no-op tasks on two Parsl workers, and prints the seconds they took."""

import importlib
import os
import sys
import time

parsl = importlib.import_module("parsl")
os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
executor = parsl.HighThroughputExecutor(
    address="127.0.0.1", max_workers_per_node=2, cores_per_worker=0.5, prefetch_capacity=500
)
config = parsl.Config(executors=[executor], usage_tracking=0, initialize_logging=False)
count = int(sys.argv[1])
with parsl.load(config):
    echo = parsl.python_app(lambda key: key)
    echo(0).result()  # The workers have started.
    start = time.perf_counter()
    if [task.result() for task in [echo(key) for key in range(count)]] != list(range(count)):
        sys.exit("Parsl lost a task")
    print(time.perf_counter() - start)
