"""No-op tasks on Celery, with a Redis that keeps nothing.

celery_tasks.py PORT         is a worker of two processes
celery_tasks.py PORT COUNT   runs the tasks, and prints the seconds they took
"""

import importlib
import sys
import time

url = f"redis://127.0.0.1:{sys.argv[1]}"
app = importlib.import_module("celery").Celery(broker=url, backend=url)
app.conf.worker_prefetch_multiplier = 250


def same(key: int) -> int:
    return key


echo = app.task(same, name="echo")

if len(sys.argv) == 2:
    app.worker_main(["worker", "--concurrency=2", "--without-gossip", "--without-mingle"])
else:
    count = int(sys.argv[2])
    echo.delay(0).get()  # The worker has started.
    start = time.perf_counter()
    if [task.get() for task in [echo.delay(key) for key in range(count)]] != list(range(count)):
        sys.exit("Celery lost a task")
    print(time.perf_counter() - start)
