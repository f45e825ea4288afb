"""The test button and `doctor` prove an address, and the demo sends nothing."""

from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.message import Message
from condorscope.server import offline_services
from condorscope.settings.schema import Settings
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from tests.support.command import condorscope
from tests.support.offline import offline_client
from tests.support.receivers import SECRET


def test_the_button(embedded, webhook):
    with offline_client(embedded, notify={"urls": [webhook.url()]}) as client:
        [address] = client.get("/api/v1/addresses").json()
        assert "Not tried" in client.get("/problems").text
        form = {"address": address["id"]}
        page = client.post("/addresses/test", data=form, follow_redirects=True).text
        assert webhook.titles == ["A test from Condorscope"]
        assert "Delivered" in page
        assert SECRET not in page

        webhook.status = 403
        path = f"/api/v1/addresses/{address['id']}/test"
        assert "HTTP status 403" in client.post(path).json()["failure"]
        assert client.post("/api/v1/addresses/other/test").status_code == 404
        assert 429 in (client.post(path).status_code for _ in range(11))


def test_doctor(tmp_path, smtp, webhook):
    webhook.stop()
    config = tmp_path / "site.toml"
    config.write_text(f'[notify]\nurls = ["{smtp.url()}", "{webhook.url()}"]')
    done = condorscope(
        "doctor", "--config", config, "--pool", f"127.0.0.1:{webhook.port}", status=1
    )
    *_, mail, hook = (line for line in done.stdout.splitlines() if not line.startswith(" "))
    assert mail.startswith("ok")
    assert mail.endswith("for admin@example.org: it took a test message")
    assert hook.startswith("FAIL")
    assert hook.endswith("the connection was refused")
    assert SECRET not in done.stdout + done.stderr
    assert [each.title for each in smtp.mails] == ["A test from Condorscope"]


def test_the_demo_and_a_replay_send_nothing(tmp_path, webhook):
    settings = Settings(notify={"urls": [webhook.url()]}, demo={"cores": 100})
    address, message = NoticeAddress(webhook.url()), Message("Title", "Text")
    for mode in "demo", "replay":
        with (
            EmbeddedStore(DataFolder(tmp_path / mode, mode)) as store,
            offline_services(settings, store) as services,
        ):
            assert not services.outbox.put("key", address, message, is_urgent=True)
            assert services.dispatcher.send_now(address, message).failure
            services.dispatcher.step()
            assert services.outbox.waiting() == []
    assert webhook.paths == []
