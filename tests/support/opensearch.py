"""A real OpenSearch on loopback, from the conda-forge prefix that TEST_OPENSEARCH names."""

import os
import pwd
import shutil
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.needs import conda_prefix, eventually, free_port
from tests.support.services import running

_JAVA = (
    "-Xms{0} -Xmx{0} -XX:+UseSerialGC -Djava.io.tmpdir={1} -javaagent:agent/opensearch-agent.jar"
)


class OpenSearch:
    def __init__(self, heap="768m", quick_start=True):
        self._prefix = conda_prefix("TEST_OPENSEARCH", "opensearch", "libexec/opensearch")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="opensearch-")), free_port()
        self.url, self._stack = f"http://127.0.0.1:{self.port}", ExitStack()
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        # The package lacks this folder, and the server cannot make it.
        (self._prefix / "libexec/opensearch/plugins").mkdir(exist_ok=True)
        config = self.folder / "config"
        shutil.copytree(self._prefix / "libexec/opensearch/config", config)
        options = (
            _JAVA.format(heap, self.folder).split() + ["-XX:TieredStopAtLevel=1"] * quick_start
        )
        (config / "jvm.options").write_text("\n".join(options))
        (config / "opensearch.yml").write_text(
            f"network.host: 127.0.0.1\nhttp.port: {self.port}\ntransport.port: {free_port()}\n"
            f"path.data: {self.folder}/data\npath.logs: {self.folder}/logs\n"
            "discovery.type: single-node\n"
            "cluster.routing.allocation.disk.threshold_enabled: false\n"
        )
        # It refuses to run as root.
        self._user = {}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, *self.folder.rglob("*")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)

    def start(self):
        own = {
            "OPENSEARCH_PATH_CONF": f"{self.folder}/config",
            "OPENSEARCH_TMPDIR": str(self.folder),
        }
        own["OPENSEARCH_JAVA_HOME"] = str(self._prefix / "lib/jvm")
        command = [self._prefix / "libexec/opensearch/bin/opensearch"]
        options = {"env": os.environ | own, "cwd": self.folder, **self._user}
        started = running(command, self.folder / "log", self.port, 180, **options)
        self.process = self._stack.enter_context(started)
        eventually(self._is_ready, 120)

    def _is_ready(self):
        with suppress(httpx.HTTPError):
            return self.http.get("/_cluster/health?wait_for_status=yellow&timeout=1s").is_success
        return False

    @contextmanager
    def frozen(self):
        """Stops it with SIGSTOP, so that connections are accepted and never answered."""
        members = [self.process, *self.process.children(recursive=True)]
        try:
            for member in members:
                member.suspend()
            yield
        finally:
            for member in members:
                member.resume()

    def kill(self):
        self._stack.close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        shutil.rmtree(self.folder)

    def documents(self, index):
        """By id."""
        self.http.post(f"/{index}/_refresh")
        found = self.http.get(f"/{index}/_search", params={"size": 10_000}).json()
        return {hit["_id"]: hit["_source"] for hit in found.get("hits", {}).get("hits", [])}

    def forget(self, prefix):
        self.http.delete(f"/{prefix}*").raise_for_status()
        self.http.delete(f"/_index_template/{prefix}*")
