import shlex
import socket
import subprocess
from contextlib import closing

import paramiko
import pytest

from farm.model.device import Device
from farm.model.errors import DeviceError, UserError
from tests.transports.targets import eventually
from workers.transports.protocol import connect


@pytest.fixture(scope="module")
def server(shared_lab):
    return shared_lab.add_server("server")


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    """The ~/.ssh/config of a user who has no keys and no agent."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/config").touch()
    return tmp_path / ".ssh/config"


def greet(entry, **changes):
    with closing(connect(Device(**{"transport": "ssh", **entry, **changes}))) as transport:
        done = transport.run("echo hello")
    return done.stdout + done.stderr


def new_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return " ".join(path.with_suffix(".pub").read_text().split()[:2])


def host_block(name, server):
    return (
        f"Host {name}\n HostName {server.host}\n Port {server.port}\n User {server.user}\n"
        f" IdentityFile {server.key}\n UserKnownHostsFile {server.known_hosts}\n"
    )


def test_a_host_is_found_in_a_file_that_the_config_includes(server, config, tmp_path):
    (tmp_path / "more").write_text(host_block("atlas", server))
    config.write_text(f"Include {tmp_path}/more\n")
    assert greet({"host": "atlas"}) == b"hello\n"


def test_the_inventory_overrides_the_config_that_it_names(server, tmp_path):
    (tmp_path / "lab").write_text("User stranger\n" + host_block("atlas", server))
    entry = {"host": "atlas", "ssh_config": str(tmp_path / "lab")}
    assert greet(entry, user=server.user) == b"hello\n"
    with pytest.raises(UserError, match="cannot log in to stranger@"):
        greet(entry)


def test_jump_hosts_are_passed_in_order_and_verified(server, shared_lab, config):
    gate = shared_lab.add_server("gate")
    hosts = host_block("gate", gate) + host_block("inner atlas", server)
    config.write_text(f"Host atlas\n ProxyJump gate,inner\n{hosts}")
    assert greet({"host": "atlas"}) == b"hello\n"
    gate.known_hosts.write_text("")
    with pytest.raises(UserError, match=rf"{gate.port} .* is unknown"):
        greet({"host": "atlas"})


def test_a_proxy_command_carries_the_connection(server, config, tmp_path):
    *options, login = server.ssh_command()
    proxy = f"{shlex.join(options)} -E {tmp_path}/used -W %h:%p {login}"
    config.write_text(f"ProxyCommand {proxy}\n{host_block('atlas', server)}")
    assert greet({"host": "atlas"}) == b"hello\n"
    assert (tmp_path / "used").exists()


@pytest.mark.parametrize(
    ("text", "message"), [("\nPrt 22\n", r"config: line 2"), ("ProxyJump gate\n", "circle|loop")]
)
def test_a_broken_config_is_explained(server, config, text, message):
    config.write_text(text)
    with pytest.raises(UserError, match=message):
        greet(server.inventory_entry())


def test_the_inventory_suffices_where_there_is_no_ssh_program(server, config, monkeypatch):
    config.unlink()
    monkeypatch.setenv("PATH", "")
    assert greet(server.inventory_entry()) == b"hello\n"


def test_the_agent_supplies_a_key(server, tmp_path_factory, monkeypatch):
    address = tmp_path_factory.mktemp("agent") / "s"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(address))
    with subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.DEVNULL) as agent:
        try:
            eventually(address.exists)
            subprocess.run(["ssh-add", "-q", server.key], check=True)
            assert greet(server.inventory_entry(), key=None) == b"hello\n"
        finally:
            agent.terminate()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (new_key, "was refused"),
        (lambda path: new_key(path, "secret"), "passphrase"),
        (lambda path: path.write_text("junk"), "not an Ed25519"),
        (lambda path: None, "cannot be read"),
    ],
)
def test_a_key_that_does_not_work_is_explained(server, tmp_path, make, message):
    make(tmp_path / "key")
    with pytest.raises(UserError, match=message):
        greet(server.inventory_entry(), key=str(tmp_path / "key"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{hashed} {key}", None),
        ("# note\njunk\n|1|x {key}\n@revoked * {other}\nelse,[127.0.0.?]:* {key} note\r\n", None),
        ("{name} {other}\n{name} {key}", None),
        ("127.0.0.1 {key}", "is unknown"),
        ("*,!{name} {key}", "is unknown"),
        ("@cert-authority * {key}", "host certificates"),
        ("\n{hashed} {other}", r"hosts:2: .* has changed.*ssh-keygen -R"),
        ("{name} {key}\n@revoked * {key}", r"hosts:2: .* is revoked"),
    ],
)
def test_host_keys_are_verified(server, tmp_path, text, message):
    name, *key = server.known_hosts.read_text().split()[:3]
    hashed, other = paramiko.HostKeys.hash_host(name), new_key(tmp_path / "other")
    (tmp_path / "hosts").write_text(text.format(name=name, hashed=hashed, key=" ".join(key), other=other))
    entry = server.inventory_entry() | {"known_hosts": str(tmp_path / "hosts")}
    if message is None:
        assert greet(entry) == b"hello\n"
    else:
        with pytest.raises(UserError, match=message):
            greet(entry)


def test_the_fix_given_for_an_unknown_host_works(server, tmp_path):
    entry = server.inventory_entry() | {"known_hosts": str(tmp_path / "hosts")}
    with pytest.raises(UserError, match="SHA256:") as refusal:
        greet(entry)
    (tmp_path / "hosts").write_text(str(refusal.value).splitlines()[-1])
    assert greet(entry) == b"hello\n"


def test_a_server_that_is_down_is_a_device_error(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(DeviceError, match="cannot connect"):
            greet(server.inventory_entry(), port=unused.getsockname()[1])


def test_what_a_login_shell_prints_is_shown_only_if_it_lets_nothing_run(shared_lab, tmp_path):
    server = shared_lab.add_server("chatty")
    (server.home / ".bashrc").write_text("printf Welcome; printf 'Mind the fans' >&2\n")
    assert greet(server.inventory_entry()) == b"hello\n"
    with closing(connect(Device(**server.inventory_entry()))) as transport:
        transport.push([(server.known_hosts, f"{server.home}/copy")])
    assert (server.home / "copy").read_bytes() == server.known_hosts.read_bytes()
    (server.home / ".bashrc").write_text("echo This account has expired; exit 1\n")
    with pytest.raises(DeviceError, match="account has expired"):
        greet(server.inventory_entry())
