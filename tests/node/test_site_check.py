import getpass
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.command import condorscope
from tests.support.needs import free_port, need, program
from tests.support.services import running
from tests.support.site import PROBED, PUBLIC, Checked
from tests.support.slurm import slurm

# Anything on loopback fails this check, rightly.
PRIVATE = {"public_address": "127.0.0.1, which is not public"}


def new_key(path, passphrase=""):
    keygen = program("ssh-keygen", "openssh-client")
    subprocess.run([keygen, "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/.ssh").mkdir(parents=True, mode=0o700)
    (tmp_path / "home").chmod(0o755)
    installed = tmp_path / "home/.ssh/authorized_keys"
    installed.write_text(new_key(tmp_path / "key").with_suffix(".pub").read_text())
    installed.chmod(0o600)
    return tmp_path / "home"


def test_a_sound_login_node_passes_and_what_was_not_tried_is_skipped(home, tmp_path):
    checked = Checked(home, "--key", tmp_path / "key.pub")
    assert checked.failed == {}
    assert checked.checks.keys() - checked.passed >= {"ssh_login", *PROBED}
    assert checked.passed >= {"home_access", "home_space", "key_installed", "key_permissions"}
    listed = subprocess.check_output(["ssh-keygen", "-lf", tmp_path / "key.pub"], text=True)
    assert checked.facts["public_key"] == f"ssh-ed25519 {listed.split()[1]}"
    assert [path.name for path in home.iterdir()] == [".ssh"]
    said = condorscope("site-check", "--host", PUBLIC, environment={"HOME": str(home)}, status=None)
    assert f"For the grid's operators:\n  Login host:          {PUBLIC}\n" in said.stdout


@pytest.mark.parametrize(
    ("plant", "said"),
    [
        ("chmod o+w .", {"key_permissions": "Others may write"}),
        ("chmod o+w .ssh", {"key_permissions": ".ssh."}),
        ("chmod 666 .ssh/authorized_keys", {"key_permissions": "authorized_keys."}),
        ("rm .ssh/authorized_keys", {"key_installed": "No such file"}),
        ("sed -i 's/^/# /' .ssh/authorized_keys", {"key_installed": "no line with the key"}),
        (r"sed -i 's/.\{40\}/&\n/' .ssh/authorized_keys", {"key_installed": "no line"}),
        ("""sed -i 's/^/command="id" /' .ssh/authorized_keys""", {"key_installed": "commands"}),
    ],
)
def test_a_badly_installed_key_is_found(home, tmp_path, plant, said):
    subprocess.run(plant, shell=True, cwd=home, check=True)
    Checked(home, "--key", tmp_path / "key.pub").fails(**said)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("noexec", {"home_access": "Cannot run a program"}),
        ("ro", {"home_access": "Cannot write"}),
        ("size=512k", {"home_space": "512 KiB free"}),
        ("nr_inodes=8", {"home_inodes": "7 inodes free"}),
    ],
)
def test_a_bad_home_is_found(small_disk, options, said):
    subprocess.run(["mount", "-o", f"remount,{options}", small_disk], check=True)
    Checked(small_disk).fails(**said)


@contextmanager
def sshd(folder, *settings):
    need(os.geteuid() == 0, "root, to run sshd")
    Path("/run/sshd").mkdir(exist_ok=True)
    port = free_port()
    usual = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {new_key(folder / f'host{port}')}"]
    usual += [f"AuthorizedKeysFile {folder}/key.pub", "StrictModes no", "PidFile none"]
    (folder / "sshd.conf").write_text("\n".join([*settings, *usual, "PermitRootLogin yes"]))
    command = [program("sshd", "openssh-server"), "-D", "-e", "-f", folder / "sshd.conf"]
    with running(command, folder / "sshd.log", port):
        yield port


def from_outside(home, port, *more, key="key"):
    target = f"{getpass.getuser()}@127.0.0.1"
    return Checked(home, "--remote", target, "--port", port, "--identity", home.parent / key, *more)


def test_ssh_passes_by_the_key_alone_also_through_a_jump_host(home, tmp_path):
    with sshd(tmp_path) as port, sshd(tmp_path) as jump:
        assert from_outside(home, port).passed == {"ssh_login"}
        assert from_outside(home, port, "--jump", f"127.0.0.1:{jump}").passed == {"ssh_login"}
        new_key(tmp_path / "other")
        from_outside(home, port, key="other").fails(ssh_login="key is refused", **PRIVATE)
        new_key(tmp_path / "locked", "a passphrase")
        locked = from_outside(home, port, key="locked").checks["ssh_login"]
        assert (locked["status"], "passphrase" in locked["detail"]) == ("skipped", True)
    assert (tmp_path / "sshd.log").read_text().count("Accepted publickey") == 3
    from_outside(home, port).fails(ssh_login="No connection", **PRIVATE)


@pytest.mark.parametrize(
    ("setting", "through", "said"),
    [
        ("AuthenticationMethods publickey,password", False, "second factor"),
        ("PubkeyAuthentication no", False, "key is refused"),
        ("ForceCommand echo Passcode:", False, "does not run the command"),
        ("AllowTcpForwarding no", True, "forwards no connection"),
    ],
)
def test_ssh_fails_on_each_planted_fault(home, tmp_path, setting, through, said):
    with sshd(tmp_path, setting) as faulty, sshd(tmp_path) as sound:
        way = [sound, "--jump", f"127.0.0.1:{faulty}"] if through else [faulty]
        from_outside(home, *way).fails(ssh_login=said, **PRIVATE)


def test_ssh_from_the_login_node_to_itself_is_skipped(home):
    assert from_outside(home, 22).checks["ssh_login"]["status"] == "skipped"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--key", "key"], "is a private key"),
        (["--remote", "-oProxyCommand=id", "--identity", "key"], "not the name"),
        (["--remote", "localhost"], "needs --identity"),
        (["--connect", "localhost"], "not HOST:PORT"),
    ],
)
def test_wrong_usage_is_explained(home, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    assert said in condorscope("site-check", *arguments, status=2).stderr


def test_slurm_passes_and_each_planted_fault_is_found(home, tmp_path, small_disk):
    for name in ("slurm", "unshared"):
        (tmp_path / name).mkdir()
    subprocess.run(["mount", "-o", "remount,noexec", small_disk], check=True)
    with (
        slurm(tmp_path / "slurm", tmp_path / "unshared") as environment,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):

        def probe(*more, home=home):
            return Checked(home, "--probe", "slurm", "--wait", 60, *more, environment=environment)

        reached, closed = f"127.0.0.1:{listener.getsockname()[1]}", f"127.0.0.1:{free_port()}"
        sound = probe("--partition", "long", "--connect", reached)
        assert sound.passed >= {*PROBED, "outbound_connections"}, sound.checks
        assert sound.facts["job_shape"] == "1 core, 2,048 MB and 24 h in long"
        probe("--partition", "short").fails(job_shape="for the reason Partition")
        probe("--partition", "none").fails(job_shape="nvalid partition")
        probe("--memory", 64).fails(job_shape="Memory specification")
        probe("--scratch", "/proc", home=tmp_path / "unshared").fails(
            shared_home="cannot read and write", scratch_subfolders="/proc"
        )
        probe("--scratch", small_disk, "--connect", reached, "--connect", closed).fails(
            scratch_executables=str(small_disk), outbound_connections=f"connect to {closed}."
        )
        assert subprocess.check_output(["squeue", "-h"], env=os.environ | environment) == b""
