"""Real servers on loopback, each ended by the test that started it."""

import json
import subprocess
from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.support.needs import eventually, free_port, program


def _listens(process, port):
    if process.poll() is not None:
        raise RuntimeError(f"{process.args} ended with {process.returncode}")
    own = psutil.net_connections("tcp")
    return any(c.status == "LISTEN" and c.laddr.port == port for c in own)


@contextmanager
def running(command, log, port=None, seconds=60, **options):
    with log.open("a") as output:
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **options
        )
    try:
        if port:
            eventually(lambda: _listens(process, port), seconds)
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in (*process.children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


@contextmanager
def node_exporter(folder, port):
    command = [program("prometheus-node-exporter", "prometheus-node-exporter")]
    command += [f"--web.listen-address=127.0.0.1:{port}", "--collector.disable-defaults"]
    command += [f"--collector.{name}" for name in ("cpu", "meminfo", "uname", "textfile")]
    with running([*command, f"--collector.textfile.directory={folder}"], folder / "log", port):
        yield


class Prometheus:
    def __init__(self, url):
        self.url = url

    def query(self, query):
        answer = httpx.post(f"{self.url}/api/v1/query", data={"query": query}, trust_env=False)
        assert answer.is_success, answer.text
        return answer.json()["data"]["result"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.query(query)]


@contextmanager
def prometheus(folder, jobs, **more):
    """`jobs` has each job's targets."""
    scrapes = [{"job_name": job, "static_configs": [{"targets": own}]} for job, own in jobs.items()]
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings = {"global": every, "scrape_configs": scrapes, **more}
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    port = free_port()
    command = [program("prometheus", "prometheus"), "--config.file=prometheus.yml"]
    command += ["--storage.tsdb.path=tsdb", f"--web.listen-address=127.0.0.1:{port}"]
    with running(command, folder / "prometheus.log", port, cwd=folder):
        yield Prometheus(f"http://127.0.0.1:{port}")
