"""dask_tasks.py COUNT: runs no-op tasks on two Dask workers, and prints the seconds they took."""

import importlib
import sys
import time

if __name__ == "__main__":
    distributed = importlib.import_module("distributed")
    count = int(sys.argv[1])
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.submit(abs, -1).result()  # The workers have started.
        start = time.perf_counter()
        if client.gather(client.map(abs, range(count))) != list(range(count)):
            sys.exit("Dask lost a task")
        print(time.perf_counter() - start)
