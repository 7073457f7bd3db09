"""Puts the Compose stack through scaling, a cut network and a broker restart during one run."""

import functools
import json
import os
import re
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROJECT = f"ballast-test-{os.getpid()}"
KEYS = 2000
DEADLINE_SECONDS = 60
ENVIRONMENT = os.environ | {
    "BALLAST_IMAGE": "ballast-test/ballast",
    "WORKER_IMAGE": "ballast-test/ballast",
    "PROMETHEUS_IMAGE": "ballast-test/prometheus",
    "BALLAST_LEASE": "5s",
    "BROKER_PORT": "0",
    "PROMETHEUS_PORT": "0",
}
# Slow until the file `hurry` exists, so that the run outlasts all that is done to the stack.
PROGRAM = '[ -e hurry ] || sleep 0.5; echo "$1" >> ledger; echo "$1"'
STARTED = time.monotonic()


def call(*command: str, stdin: str = "") -> str:
    result = subprocess.run(
        command, input=stdin, text=True, capture_output=True, env=ENVIRONMENT, check=False
    )
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return result.stdout


def compose(*words: str) -> str:
    files = ("-f", "docker-compose.yml", "-f", "tests/deploy/compose.yml")
    return call("docker-compose", "-p", PROJECT, *files, *words)


def containers(*services: str) -> list[str]:
    return compose("ps", "-q", *services).split()


def scale(workers: int, *services: str) -> None:
    compose("up", "-d", "--no-build", "--no-recreate", "--scale", f"worker={workers}", *services)


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, f"never saw that {what}"
        time.sleep(0.5)
    print(f"{time.monotonic() - STARTED:4.0f}s  {what}", flush=True)


class Stack:
    def __init__(self) -> None:
        scale(2, "broker", "worker", "planner", "prometheus")
        self.planner = containers("planner")[0]
        self.prometheus_address = compose("port", "prometheus", "9090").strip()
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def on_planner(self, *command: str, stdin: str = "") -> str:
        return call("docker", "exec", "-i", self.planner, *command, stdin=stdin)

    def report(self, run: str = "ledger") -> Any:
        return json.loads(self.on_planner("ballast", "report", run, "--json"))

    def workers_of_run(self) -> set[str]:
        packets = self.report()["packets"]
        return {attempt["worker"] for packet in packets for attempt in packet["attempts"]}

    def prometheus(self, path: str) -> Any:
        with self.http.open(f"http://{self.prometheus_address}/api/v1/{path}", timeout=10) as reply:
            return json.load(reply)["data"]

    def query(self, expression: str) -> list[Any]:
        try:
            answer = self.prometheus("query?" + urllib.parse.urlencode({"query": expression}))
        except ConnectionError:  # It is still starting.
            return []
        return [series for series in answer["result"] if series["value"][1] != "NaN"]

    def wait_for_workers(self, count: int) -> None:
        both = f"sum(ballast_worker_connected) == {count} and sum(ballast_workers) == {count}"
        wait_until(f"Prometheus sees {count} connected workers", lambda: self.query(both))


def check_confinement() -> None:
    for container in json.loads(call("docker", "inspect", *containers())):
        assert container["Config"]["User"].split(":")[0] not in ("", "0", "root"), container["Name"]
        for bindings in (container["HostConfig"]["PortBindings"] or {}).values():
            assert {binding["HostIp"] for binding in bindings} == {"127.0.0.1"}, container["Name"]
    folders = ("/keys", "/var/lib/ballast")
    seen = call("docker", "exec", containers("worker")[0], "find", *folders, "-type", "f")
    assert seen.split() == ["/keys/worker/worker.access"], seen


def cut_one_off(stack: Stack) -> None:
    worker, network = containers("worker")[0], f"{PROJECT}_default"
    call("docker", "network", "disconnect", network, worker)
    lost = 'ALERTS{alertname="BallastWorkerLost"}'
    wait_until("the alert for a lost worker fires", lambda: stack.query(lost))
    assert stack.report()["counts"]["in_doubt"] > 0
    call("docker", "network", "connect", "--alias", "worker", network, worker)
    wait_until("its results turn up", lambda: stack.report()["counts"]["in_doubt"] == 0)


def check_exactly_once(stack: Stack) -> None:
    assert stack.report()["state"] == "running", "the run ended too soon to prove anything"
    stack.on_planner("touch", "hurry")
    wait_until("the run is done", lambda: stack.report()["state"] == "done")
    for command in (("cat", "ledger"), ("ballast", "output", "ledger")):
        assert sorted(map(int, stack.on_planner(*command).split())) == list(range(KEYS)), command


def check_queries(stack: Stack) -> None:
    dashboard = json.loads(Path("deploy/grafana/dashboards/ballast.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries = [q.replace("$__rate_interval", "1m").replace("$job_name", ".*") for q in queries]
    # Prometheus accepts a rule over a metric that does not exist.
    for rule in stack.prometheus("rules")["groups"][0]["rules"]:
        queries += re.findall(r"\bballast_\w+", rule["query"])
    for query in queries:
        wait_until(f"there is data for {query}", functools.partial(stack.query, query))


def main() -> None:
    stack = Stack()
    check_confinement()
    run = ("ballast", "run", "-", "--name", "ledger", "--priority", "1", "--detach")
    keys = "".join(f"{key}\n" for key in range(KEYS))
    stack.on_planner(*run, "--", "sh", "-c", PROGRAM, "sh", "{}", stdin=keys)
    wait_until("2 workers share the run", lambda: len(stack.workers_of_run()) == 2)
    scale(4, "--no-deps", "worker")
    wait_until("4 workers share the run", lambda: len(stack.workers_of_run()) == 4)
    stack.wait_for_workers(4)
    scale(3, "--no-deps", "worker")
    stack.wait_for_workers(3)
    cut_one_off(stack)
    compose("restart", "broker")
    stack.wait_for_workers(3)
    check_exactly_once(stack)
    check_queries(stack)
    wait_until("the example job gets on", lambda: stack.report("example")["counts"]["done"])


if __name__ == "__main__":
    try:
        main()
    except BaseException:
        print(compose("logs", "--no-color", "--tail", "20"))
        raise
    finally:
        compose("down", "--volumes", "--timeout", "1")
