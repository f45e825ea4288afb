"""The installed command, run as a user runs it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import psutil

from tests.support.needs import eventually
from tests.support.scrape import Scrape

COMMAND = (sys.executable, "-m", "condorscope")
# It keeps the right to read the checkout, wherever that is.
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
AS_NOBODY += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]


def condorscope(*arguments, environment=None, stdin=None, status=0, under=()):
    done = subprocess.run(
        [*under, *COMMAND, *map(str, arguments)],
        env={**os.environ, **(environment or {})},
        input=stdin,
        capture_output=True,
        timeout=240,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def condorscope_json(*arguments, **options):
    return json.loads(condorscope(*arguments, "--json", **options).stdout)


class Server:
    def __init__(self, log: Path, *arguments, environment=None, ready=True, command=COMMAND):
        self.log = log
        listen = [] if "--listen" in arguments else ["--listen", "127.0.0.1:0"]
        with log.open("w") as output:
            self.process = psutil.Popen(
                [*command, "serve", *listen, *map(str, arguments)],
                env={**os.environ, **(environment or {})},
                stderr=output,
            )
        try:
            self.url = eventually(self._announced_url)
            # The server closes an idle connection after 5 s, which a request may run into.
            limits = httpx.Limits(keepalive_expiry=2)
            self.http = httpx.Client(base_url=self.url, timeout=60, limits=limits, trust_env=False)
            if ready:
                eventually(lambda: self.get("/readyz", None).status_code == 200)
        except BaseException:
            self.process.kill()
            raise

    def _announced_url(self):
        if self.process.poll() is not None:
            raise RuntimeError(self.log.read_text())
        found = re.search(r"Open (http\S+)/", self.log.read_text())
        return found[1] if found else False

    def get(self, path, status=200, /, **parameters):
        response = self.http.get(path, params=parameters or None)
        assert status is None or response.status_code == status, response.text
        return response

    def api(self, path, /, **parameters):
        return self.get(f"/api/v1/{path}", **parameters).json()

    def scrape(self):
        return Scrape(self.get("/metrics").text)

    def stop(self):
        self.http.close()
        if self.process.poll() is None:
            self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            if self.process.poll() is None:
                self.process.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
