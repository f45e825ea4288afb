"""A frozen schedd, told by real servers to a real SMTP server and to webhooks."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.needs import eventually
from tests.support.pool import AP2
from tests.support.receivers import SECRET, MailServer, Webhook

DOWN = f"Schedd {AP2} is down"


def settings(path, urls, more=""):
    path.with_suffix(".toml").write_text(
        f'interval = 1\ndeadline = 4\nschedds = ["{AP2}"]\ndata = "{path}"\n{more}\n'
        f"[notify]\nurls = {json.dumps(urls)}\ngroup_seconds = 1\n"
        '[rules.HTCondorScheddDown]\nafter = "10s"\n'
    )
    return path.with_suffix(".toml")


def told(server):
    """For each telling of the schedd's problems, its kind and whether it was delivered."""
    problems = server.api("problems", rule="HTCondorScheddDown")["problems"]
    tellings = (each for problem in problems for each in problem["told"])
    return sorted((each["kind"], bool(each["delivered_at"])) for each in tellings)


def kill(server):
    server.process.kill()
    server.process.wait()


def test_a_frozen_schedd_gives_one_notice_and_one_recovery(
    new_pool, serve, opensearch, prefix, tmp_path
):
    """One server has its own store, and is restarted and killed. Two more share an OpenSearch."""
    with new_pool() as pool, MailServer() as smtp, Webhook() as hook, Webhook() as shared_hook:

        def start(config):
            return serve("--config", config, environment=pool.environment, ready=False)

        own = settings(tmp_path / "own", [smtp.url(), hook.url()])
        store = f'[store]\nurl = "{opensearch.url}"\nindex_prefix = "{prefix}"'
        pair = [settings(tmp_path / name, [shared_hook.url()], store) for name in ("a", "b")]
        with ThreadPoolExecutor() as threads:
            alone, first = threads.map(start, [own, pair[0]])
        # It holds the leases now, so that the second has to take over.
        eventually(lambda: first.api("problems")["followed"])
        for server in alone, first:
            eventually(lambda server=server: server.get("/readyz", None).status_code == 200)

        with pool.paused(pool.schedd(AP2)):
            second = start(pair[1])
            eventually(lambda: told(first) == told(second) == [("opened", True)], 120)
            kill(first)
            eventually(lambda: told(alone) == [("opened", True)] * 2, 120)
            alone.stop()
            alone = start(own)
            # It has found the schedd still down, and has had the time to tell of that again.
            eventually(lambda: DOWN in alone.log.read_text(), 120)
            hook.stop()
            assert [len(smtp.mails), len(hook.posts), len(shared_hook.posts)] == [1, 1, 1]

        waiting = [("ended", False), ("ended", True), ("opened", True), ("opened", True)]
        eventually(lambda: told(alone) == waiting, 120)
        eventually(lambda: "the connection was refused" in alone.get("/problems").text)
        shown = alone.get("/problems").text + alone.get("/metrics").text + alone.log.read_text()
        assert SECRET not in shown
        assert 'htcondor_notices_waiting{address="json address' in shown
        kill(alone)
        hook.start()
        alone = start(own)
        eventually(lambda: told(alone) == [("ended", True)] * 2 + [("opened", True)] * 2, 120)
        eventually(lambda: told(second) == [("ended", True), ("opened", True)], 120)
        for server in alone, second:
            server.stop()

    for titles in [mail.title for mail in smtp.mails], hook.titles, shared_hook.titles:
        notice, recovery = titles
        assert notice.startswith(DOWN)
        assert recovery.startswith("Recovered after ")
        assert DOWN in recovery
    stored = (path.read_bytes() for path in (tmp_path / "own").rglob("*") if path.is_file())
    assert not any(SECRET.encode() in content for content in stored)
