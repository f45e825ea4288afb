"""`doctor`'s suggestions, followed to the letter on a pool that lacks them all."""

import subprocess

from tests.support.command import COMMAND, condorscope, condorscope_json
from tests.support.needs import eventually, free_port
from tests.support.pool import AP1, AP2

LACKING = """
HISTORY =
JOB_EPOCH_HISTORY =
STARTD_ATTRS = GLIDEIN_Site
SLOT2_GLIDEIN_Site = "North"
SLOT3_GLIDEIN_Site = "South"
"""


class Admin:
    """Pastes the lines where `doctor` says, with scratch places for those under /etc."""

    def __init__(self, pool, folder, exporter_port):
        self.pool, self.config = pool, folder / "config.toml"
        self.config.write_text("")
        self.own = {
            "/etc/condorscope": str(pool.work),
            '["localhost"]': f'["localhost:{exporter_port}"]',
            "sudo ": "",
        }

    def doctor(self, run=condorscope_json):
        asked = "doctor", "--no-notices", "--config", self.config
        return run(*asked, environment=self.pool.environment)

    def suggestions(self):
        return {each["name"]: each for each in self.doctor()["suggestions"]}

    def follow(self, suggestion):
        for step in suggestion["steps"]:
            text = "\n".join(step["lines"]) + "\n"
            for usual, own in self.own.items():
                text = text.replace(usual, own)
            if step["kind"] == "settings":
                self._add_settings(step["where"], text)
            elif step["kind"] == "htcondor":
                with (self.pool.folder / "extra.conf").open("a") as knobs:
                    knobs.write(text)
            elif "condor_" in text:
                self.pool.run("sh", "-ec", text)

    def _add_settings(self, where, text):
        written = self.config.read_text()
        if "above" in where:
            written = text + written
        elif "under" in where:
            heading = where.split()[-1] + "\n"
            written = written.replace(heading, heading + text)
        else:
            written += text
        self.config.write_text(written)


def test_each_suggestion_works_and_then_goes_away(new_pool, tmp_path, driver):
    with new_pool(LACKING) as pool:
        admin = Admin(pool, tmp_path, port := free_port())
        first = admin.suggestions()
        assert list(first) == [
            *("history", "attempts", "job_sites", "notices", "files", "node_list"),
            *("host_metrics", "gpu_readings", "site_names", "sign_in"),
        ]
        # The second schedd has a history of its own.
        assert AP1 in first["history"]["message"]
        assert AP2 not in first["history"]["message"]
        said = admin.doctor(condorscope).stdout
        assert said.startswith("ok    collector")
        assert '        [files]\n        folders = ["/home"]\n' in said
        for suggestion in first.values():
            admin.follow(suggestion)
        assert (pool.work / "nodes.txt").read_text() == "localhost 16\n"

        pool.submit("alice", AP1, arguments=0, requirements='GLIDEIN_Site == "North"')
        (job,) = eventually(lambda: pool.history(AP1, "MachineAttrGLIDEIN_Site0"))
        assert job == {"MachineAttrGLIDEIN_Site0": "North"}
        assert "alice" in (pool.folder / "spool/epoch_history").read_text()

        second = admin.suggestions()
        assert list(second) == ["public_url", "gpu_readings", "digest", "user_notices"]
        for suggestion in second.values():
            admin.follow(suggestion)
        listen = [*COMMAND, "gpu", "--machine=localhost", f"--listen=127.0.0.1:{port}"]
        with subprocess.Popen(listen, env=driver.environment) as exporter:
            try:
                eventually(lambda: admin.suggestions() == {})
            finally:
                exporter.terminate()
