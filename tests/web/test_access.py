import base64
import os
import signal
import subprocess
import sys

import httpx
import pytest

from farm.model.errors import UserError
from farm.web.server import listen
from tests.web.serving import client_of

TOKEN = "s3cret-0123456789"


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


def test_without_a_token_only_loopback_names_are_answered(filled):
    client = client_of(filled.database)
    own = ("localhost", "LOCALHOST:8420", "127.0.0.1:8420", "[::1]:8420")
    others = ("site.test", "localhost.site.test", "127.0.0.1.site.test", "site.test@localhost", "0.0.0.0", "")
    statuses = {host: client.get("/api/runs", headers={"Host": host}).status_code for host in own + others}
    assert statuses == dict.fromkeys(own, 200) | dict.fromkeys(others, 403)


def test_with_a_token_every_address_needs_it(filled):
    client = client_of(filled.database, TOKEN)
    for path in ("/", "/api/fleet", "/api/attempts/a1/log", "/static/farm.css", "/no", f"/?token={TOKEN}"):
        assert client.get(path).status_code == 401
    right = (f"Bearer {TOKEN}", f"bearer {TOKEN}", basic(f"anyone:{TOKEN}"), basic(f":{TOKEN}"))
    wrong = ("Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", basic(f"{TOKEN}:"), "Basic a", "Basic é")
    statuses = {
        each: client.get(
            "/api/runs", headers={"Authorization": each.encode(), "Host": "farm.test"}
        ).status_code
        for each in right + wrong
    }
    assert statuses == dict.fromkeys(right, 200) | dict.fromkeys(wrong, 401)


@pytest.mark.parametrize("token", ["", "short", "with a blank in it, somewhere"])
def test_a_weak_token_is_refused(token):
    with pytest.raises(UserError, match="16 to 512"):
        client_of(None, token)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "farm.test"])
def test_other_addresses_are_refused_before_any_socket_opens(host, monkeypatch):
    monkeypatch.delattr("socket.create_server")
    with pytest.raises(UserError, match="FARM_WEB_TOKEN"):
        listen(host, 0, has_token=False)


def test_a_port_in_use_is_explained():
    with listen("127.0.0.1", 0, has_token=False) as taken, pytest.raises(UserError, match=r"in use.*--port"):
        listen("127.0.0.1", taken.getsockname()[1], has_token=False)


def test_nothing_can_be_written_and_nothing_comes_from_a_cdn(filled):
    client = client_of(filled.database)
    for method in ("POST", "PUT", "PATCH", "DELETE"):
        assert client.request(method, "/api/runs/r1").status_code == 405
    for path in ("/docs", "/redoc", "/static/..%2Fapp.py"):
        assert client.get(path).status_code == 404
    for path in ("/", "/api/fleet", "/no"):
        policy = client.get(path).headers["Content-Security-Policy"]
        assert {word for rule in policy.split(";") for word in rule.split()[1:]} == {"'none'", "'self'"}


def test_serve_answers_keeps_the_token_out_of_its_log_and_stops_cleanly(filled):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FARM_")}
    environment |= {"FARM_HOME": str(filled.home), "FARM_WEB_TOKEN": TOKEN, "FARM_LOG_LEVEL": "debug"}
    command = [sys.executable, "-m", "farm", "serve", "--port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            told = server.stderr.readline() + server.stderr.readline()
            url = told.partition("Open ")[2].partition(",")[0]
            assert url.startswith("http://127.0.0.1:"), told
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                assert client.get(f"?token={TOKEN}").status_code == 401
                assert client.get("api/fleet", auth=("", TOKEN)).json()["queued"] == 3
        finally:
            server.send_signal(signal.SIGTERM)
        told += server.stderr.read()
    assert server.returncode == 0
    assert TOKEN not in told
    assert "Traceback" not in told
