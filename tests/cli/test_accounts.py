"""`user`, `token`, `login` and `logout`, and which store a command works on."""

import getpass
import os
import pty
import subprocess

import pytest

from condorscope.auth.accounts import token_id_of
from condorscope.cli import store_check
from condorscope.connection.running_servers import RunningServer, running_servers
from condorscope.settings.schema import Settings
from tests.support.command import COMMAND, Server, condorscope
from tests.support.needs import free_port

PASSWORD = b"correct horse\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("accounts")
    options = "--pool", f"127.0.0.1:{free_port()}", "--access", "users", "--data", folder / "data"
    admins = {"CONDORSCOPE_SIGN_IN_ADMINS": "boss"}
    running = Server(folder / "log", *options, environment=admins, ready=False)
    running.folder, running.data = folder / "data", ("--data", folder / "data")
    yield running
    running.stop()


def test_user_add_says_when_it_misses_the_servers_store(server, tmp_path):
    assert RunningServer(getpass.getuser(), server.folder) in running_servers()
    own_folder = tmp_path / "share/condorscope"
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    asked = subprocess.run(
        [*COMMAND, "user", "add", "jo"], stdin=terminal, capture_output=True, text=True, timeout=240
    )
    os.close(keyboard), os.close(terminal)
    assert (asked.returncode, own_folder.exists()) == (1, False)
    assert f"a new store in {own_folder}. No server here runs on it" in asked.stderr
    assert "A server runs here" in asked.stderr

    assert "Nothing is stored" in condorscope("user", "remove", "jo", status=1).stderr
    assert not own_folder.exists()
    added = condorscope("user", "add", "boss", *server.data, stdin=PASSWORD)
    assert added.stdout == "boss can sign in.\n"
    assert added.stderr == "The settings already name boss, in sign_in.admins.\n"


@pytest.mark.parametrize(
    ("settings", "others", "said"),
    [
        ({}, [], None),
        ({}, [RunningServer("condorscope", None)], "put `sudo -u condorscope` before"),
        ({"server": "https://scope.example"}, [], "name the server https://scope.example"),
        ({"data": "chosen"}, [RunningServer("condorscope", None)], None),
    ],
)
def test_an_import_is_warned_only_if_another_store_may_be_meant(
    monkeypatch, capsys, settings, others, said
):
    monkeypatch.setattr(store_check, "running_servers", lambda: others)
    store_check.check_store(Settings(**settings), creates=True)
    notes = capsys.readouterr().err
    assert said in notes if said else notes == ""


def test_logout_revokes_the_saved_token_and_expired_ones_are_marked(server, tmp_path):
    condorscope("user", "add", "jo", *server.data, stdin=PASSWORD)
    server.http.post("/login", data={"login": "jo", "password": PASSWORD.decode().strip()})
    secret, _ = (
        server.http.post("/api/v1/tokens", json=wanted).json()["secret"]
        for wanted in ({"name": "laptop"}, {"name": "old", "days": 1e-9})
    )
    own = {"CONDORSCOPE_SERVER": server.url, "XDG_CONFIG_HOME": str(tmp_path)}
    condorscope("login", stdin=secret.encode(), environment=own)
    listed = condorscope("token", "list", environment=own).stdout.splitlines()
    assert [line.split()[-2:] for line in listed[1:]] == [["laptop", "valid"], ["old", "expired"]]

    assert f"{token_id_of(secret)} is revoked" in condorscope("logout", environment=own).stdout
    assert [token["name"] for token in server.api("tokens")] == ["old"]
    assert list(tmp_path.glob("condorscope/tokens/*")) == []
    assert "not logged in" in condorscope("logout", environment=own).stdout


def test_logout_deletes_the_token_even_if_the_server_is_down(tmp_path):
    port = free_port()
    saved = tmp_path / f"condorscope/tokens/http%3A%2F%2F127.0.0.1%3A{port}"
    saved.parent.mkdir(parents=True)
    saved.write_text("cst_mine\n")
    own = {"CONDORSCOPE_SERVER": f"127.0.0.1:{port}", "XDG_CONFIG_HOME": str(tmp_path)}
    assert "could not be revoked" in condorscope("logout", environment=own, status=1).stderr
    assert not saved.exists()
