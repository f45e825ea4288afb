"""Redis, Carbon, Alertmanager and nginx, each the real one, on loopback."""

import json
import os
import subprocess
from contextlib import contextmanager

from tests.support.needs import conda_prefix, free_port, program
from tests.support.services import running


@contextmanager
def redis_server(folder, port, *options):
    command = [program("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", port]
    command += ["--dir", folder, "--appendonly", "yes", "--appendfsync", "always", *options]
    with running(command, folder / "redis.log", port):
        yield


class Carbon:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()

    def last(self, path):
        file = self.folder / "whisper" / (path.replace(".", "/") + ".wsp")
        if not file.exists():
            return None
        fetched = subprocess.run(["whisper-fetch", "--json", file], capture_output=True, text=True)
        values = json.loads(fetched.stdout)["values"] if fetched.returncode == 0 else []
        return next((value for value in reversed(values) if value is not None), None)


@contextmanager
def carbon(folder):
    folder.mkdir()
    own = Carbon(folder)
    (folder / "storage-schemas.conf").write_text("[all]\npattern = .*\nretentions = 1s:10m\n")
    places = dict.fromkeys(("STORAGE_DIR", "CONF_DIR", "LOG_DIR", "PID_DIR"), folder)
    settings = places | {"LOCAL_DATA_DIR": folder / "whisper", "ENABLE_TAGS": False}
    for receiver, port in (
        ("LINE_RECEIVER", own.port),
        ("PICKLE_RECEIVER", 0),
        ("CACHE_QUERY", free_port()),
    ):
        settings |= {f"{receiver}_INTERFACE": "127.0.0.1", f"{receiver}_PORT": port}
    lines = (f"{name} = {value}\n" for name, value in settings.items())
    (folder / "carbon.conf").write_text("[cache]\n" + "".join(lines))
    command = [program("carbon-cache", "graphite-carbon"), f"--config={folder}/carbon.conf"]
    with running([*command, "--nodaemon", "start"], folder / "log", own.port):
        yield own


@contextmanager
def alertmanager(folder):
    port, settings = free_port(), {"route": {"receiver": "none"}, "receivers": [{"name": "none"}]}
    (folder / "alertmanager.yml").write_text(json.dumps(settings))
    command = [program("prometheus-alertmanager", "prometheus-alertmanager")]
    command += ["--config.file=alertmanager.yml", "--storage.path=alerts"]
    command += [f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
    with running(command, folder / "alertmanager.log", port, cwd=folder):
        yield f"127.0.0.1:{port}"


def certificate(folder):
    """For 127.0.0.1, and its own CA."""
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "ca.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem"


@contextmanager
def nginx(folder, locations):
    """With TLS. Its CA is `ca.pem` in the folder."""
    port, binary = free_port(), program("nginx", "nginx-light")
    certificate(folder)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr; events {{}}"
        f"{'user root;' if os.getuid() == 0 else ''} http {{ access_log off;"
        + "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/ca.pem;"
        f"ssl_certificate_key {folder}/key.pem; {locations} }} }}"
    )
    with running([binary, "-e", "stderr", "-c", folder / "nginx.conf"], folder / "nginx.log", port):
        yield f"https://127.0.0.1:{port}"


def run_adstash(prefix, file, *interface):
    command = [prefix / "bin/python", prefix / "bin/condor_adstash", "--standalone", *interface]
    command += ["--ad_file", file, "--log_file", "adstash.log", "--checkpoint_file", "checkpoint"]
    own = {"PYTHONPATH": str(prefix / "libexec/condor"), "CONDOR_CONFIG": os.devnull}
    subprocess.run(command, env=os.environ | own, cwd=file.parent, check=True)


def adstash_into(opensearch, index, file):
    prefix = conda_prefix("TEST_ADSTASH", "htcondor opensearch-py", "bin/condor_adstash")
    target = "--se_host", f"127.0.0.1:{opensearch.port}", "--se_index_name", index
    run_adstash(prefix, file, "--interface", "opensearch", *target)
