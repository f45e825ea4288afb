"""A user's notices and the digest, from a real pool to a real SMTP server."""

from typer.testing import CliRunner

from condorscope.cli.main import make_app
from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1
from tests.support.receivers import MailServer

SETTINGS = """
interval = 2
schedds = ["{schedd}"]
pools = [{{name = "lab", collectors = ["{pool}"]}}]
digest.urls = ["{mail}"]

[user_notices]
mail_server = "{mail}"
mail_domains = ["example.org"]
settle = 0
pause = 0
"""


def test_a_hold_an_end_and_a_digest_arrive(new_pool, serve, tmp_path):
    with new_pool() as pool, MailServer() as smtp:
        config = tmp_path / "settings.toml"
        config.write_text(SETTINGS.format(schedd=AP1, pool=pool.address, mail=smtp.url()))
        waiting = pool.submit(count=20, requirements="false", batch_name="scan")
        pool.run("condor_hold", "-reason", "the disk is full", waiting)
        failing = pool.submit(count=2, executable="/bin/false", batch_name="fit")
        server = serve("--config", config, environment=pool.environment)

        def run(*arguments):
            done = CliRunner().invoke(make_app(), [*map(str, arguments), "--server", server.url])
            assert done.exit_code == 0, (done.output, done.exception)
            return done.output

        run("notify", "--owner", "alice", "--on", "held", "--to", "al@example.org")
        # On a slow machine the queue's reading turns stale at times, and then this is refused.
        eventually_passes(lambda: run("notify", failing, "--to", "alice@example.org"))

        eventually(lambda: len(smtp.mails) == 2, 180)
        held, ended = sorted(smtp.mails, key=lambda mail: mail.recipients)
        assert (held.recipients, held.title) == (["al@example.org"], "20 jobs are held")
        assert "ran condor_hold on it" in held.text
        assert "the disk is full" in held.html
        assert (ended.recipients, ended.title) == (["alice@example.org"], "fit failed")
        assert "2 failed: exit code 1" in ended.text

        # A digest ends at the last whole second.
        eventually(lambda: server.api("digest")["waits"]["jobs"] == 2)
        assert "Sent to the mailto address" in run("digest", "--send")
        (digest,) = smtp.mails[2:]
        assert digest.recipients == ["admin@example.org"]
        assert "2 jobs of alice: exit code 1, in false" in digest.text
        eventually(lambda: len(server.api("subscriptions")) == 1, 180)
        assert "all workflows of alice  held  al@example.org" in run("notify")
        server.stop()
