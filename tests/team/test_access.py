"""Every route, with every kind of caller."""

import base64
import hashlib
import json
import re
import sqlite3
import time
from contextlib import closing

import httpx
import pytest
from starlette.testclient import TestClient

from farm.api import Farm, UserError
from farm.model.access import ROLES
from farm.model.bisection import Repository
from farm.model.values import FOR_A_CLIENT
from farm.planning.schedules import ScheduleOptions
from farm.service import Service
from farm.service.routes import routes_of
from farm.service.server import SUBJECTS, create_server
from tests.jobs import ENGINE

ROUTES = [route for subject in SUBJECTS for route in routes_of(subject)]
WEB_TOKEN = "s3cret-0123456789"
OWNERS_ONLY = {"/api/v1/runs/{run}/cancel", "/api/v1/runs/{run}/resume"}


def dump(served):
    with closing(sqlite3.connect(served.service.database.address)) as store:
        return list(store.iterdump())


def every_operation(served):
    """As the published document has them, so that no route can be left out of the tests."""
    document = httpx.get(f"{served.url}api/openapi.json", trust_env=False).json()
    return {
        (method.upper(), path): each.get("x-role", "read")
        for path, by_method in document["paths"].items()
        for method, each in by_method.items()
    }


def ask(http, method, path, token=None, **more):
    values = {"run": "r1", "task": "t1", "attempt": "a1", "name": "out.txt", "sha256": "0" * 64}
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    query = {
        "names": "r1" if "run" in path else "here",
        "runs": "r1",
        "device": "here",
        "baseline": "r1",
    }
    return http.request(
        method, re.sub(r"{(\w+)}", lambda name: values[name[1]], path), params=query, headers=headers, **more
    )


@pytest.fixture
def alices_run(served, workbench):
    job = workbench.job(engine=ENGINE + "echo made >out.txt\n", collect="out.txt")
    return workbench.farm.wait(served.client(served.token("alice")).submit(job))


@pytest.fixture
def http(served):
    with httpx.Client(base_url=served.url, trust_env=False, timeout=60) as client:
        yield client


def test_every_route_with_every_caller(served, http, alices_run):
    operations = every_operation(served)
    assert {(route.method, route.path) for route in ROUTES} < operations.keys()
    tokens = {role: served.token(role, role) for role in ROLES}
    dead = {
        "revoked": served.token("gone", "admin"),
        "expired": served.token("old", "admin", 0.01),
        "unknown": "farm_" + "0" * 48,
    }
    served.service.tokens.revoke("gone")
    time.sleep(0.02)
    before = dump(served)
    pages = dict.fromkeys(
        (("GET", path) for path in ("/", "/runs", "/runs/{run}", "/trends", "/metrics", "/openapi.json")),
        "read",
    )
    for (method, path), role in (operations | pages).items():
        assert (method == "GET") or role != "read"
        for token in dead.values():
            assert ask(http, method, path, token).status_code == 401, path
        anonymous, reader = (ask(http, method, path, token).status_code for token in (None, tokens["read"]))
        if role != "read":
            assert (anonymous, reader) == (401, 403), path
        else:
            assert anonymous == reader == (404 if path.endswith("comparison") else 200), path
        if role == "admin":
            assert ask(http, method, path, tokens["submit"]).status_code == 403, path
        if path in OWNERS_ONLY or (method, path) == ("DELETE", "/api/v1/runs"):
            assert "was not submitted with the token submit" in ask(http, method, path, tokens["submit"]).text
    assert dump(served) == before
    # Deleting the run comes last.
    for (method, path), role in sorted(operations.items(), key=lambda each: each[0][0] == "DELETE"):
        is_owners = path in OWNERS_ONLY or method == "DELETE"
        for caller in ["admin"] if is_owners else ROLES[ROLES.index(role) :]:
            assert ask(http, method, path, tokens[caller]).status_code in (200, 400, 404), (path, caller)
    assert "r1" not in [run.id for run in served.service.runs.newest()]


def test_a_submit_token_cancels_and_deletes_only_its_own_runs(served, workbench):
    alice, bob = (served.client(served.token(name)) for name in ("alice", "bob"))
    hers, local = alice.submit(workbench.job()), workbench.farm.submit(workbench.job())
    namesake = served.client(served.token(workbench.farm.run(local).submitted_by))
    for client, run in ((bob, hers), (namesake, local)):
        for request in (client.cancel, client.resume, client.delete):
            with pytest.raises(UserError, match="only an admin"):
                request(run)
    with pytest.raises(UserError, match="has submitted no run"):
        namesake.run("mine")
    alice.cancel("mine")
    with pytest.raises(UserError, match=r"has not ended\. It is cancelled"):
        alice.delete(hers)
    assert workbench.farm.wait(hers).state == "cancelled"
    with pytest.raises(UserError, match="only an admin"):
        alice.delete([hers, local])
    assert alice.run("mine").id == hers
    alice.delete("mine")
    assert [run.id for run in bob.runs()] == [local]


def test_no_web_page_can_forge_a_write(served, http, alices_run):
    """A page can have a browser send its remembered password, and cannot set the header."""
    basic = {
        "Authorization": "Basic " + base64.b64encode(f":{served.token('boss', 'admin')}".encode()).decode()
    }
    assert http.get("/api/runs", headers=basic).status_code == 200
    for route in (each for each in ROUTES if each.method != "GET"):
        path = re.sub(r"{\w+}", "r1", route.path)
        assert http.request(route.method, path, headers=basic).status_code == 401
        asking = {"Origin": "http://site.test", "Access-Control-Request-Method": route.method}
        assert "access-control-allow-origin" not in http.options(path, headers=asking).headers


@pytest.mark.parametrize("web_token", [None, WEB_TOKEN])
def test_beyond_this_computer_reading_needs_a_token_too(served, web_token):
    service = Service(served.service.settings.model_copy(update={"web_token": web_token}), print)
    with closing(service):
        http, reader = (
            TestClient(create_server(service, is_public=True), base_url="http://localhost"),
            served.token("wall", "read"),
        )
        assert {ask(http, *each).status_code for each in every_operation(served)} == {401}
        assert ask(http, "GET", "/api/v1/runs", reader).status_code == 200
        statuses = [ask(http, method, "/api/v1/runs", WEB_TOKEN).status_code for method in ("GET", "POST")]
    assert statuses == ([200, 403] if web_token else [401, 401])


def test_a_token_is_printed_once_and_only_its_hash_is_stored(served, workbench):
    made = workbench.cli("token", "add", "ci", "--role", "Submit", "--expires", "90d")
    secret = made.stdout.removesuffix("\n")
    assert re.fullmatch(r"farm_[0-9a-f]{48}", secret)
    listed, stored = workbench.cli("token", "list", "--json").stdout, "".join(dump(served))
    assert secret not in made.stderr + listed + stored
    assert hashlib.sha256(secret.encode()).hexdigest() in stored
    assert [(each["name"], each["role"], each["state"]) for each in json.loads(listed)["tokens"]] == [
        ("ci", "submit", "active")
    ]
    with pytest.raises(UserError, match="already a token"):
        served.token("CI")
    client = served.client(secret)
    assert client.runs() == []
    workbench.cli("token", "revoke", "ci", **served.env(served.token("boss", "admin")))
    with pytest.raises(UserError, match="ci was revoked"):
        client.runs()
    assert served.client(served.token("ci")).runs() == []


def test_a_reader_gets_neither_a_schedules_variables_nor_a_build_command(served, workbench, http):
    file, given = workbench.job(models={"tiny": "https://me:${PW}@hub.test/m.bin"}), {"PW": "hunter2"}
    job = served.service.jobs.read(file, given)
    served.service.schedules.add(job, "n", given, ScheduleOptions("0 1 * * *"), newest=False, replace=False)
    for path in ("schedules", "status"):
        answer = http.get(f"/api/v1/{path}").text
        assert ("0 1 * * *" in answer, "hunter2" in answer) == (True, False)
    repository = Repository(path="/src", command="TOKEN=hunter2 make", output="bin", folder="/")
    assert "hunter2" not in repository.model_dump_json(context=FOR_A_CLIENT)


def test_requests_have_limits_that_hold_before_the_body_is_read(served, http):
    token = {"Authorization": f"Bearer {served.token('alice')}"}
    assert http.post("/api/v1/devices/probe", content=b" " * (2 << 20), headers=token).status_code == 413
    assert http.post("/api/v1/runs", content=iter([b"{}"]), headers=token).status_code == 411
    assert http.post("/api/v1/runs", content=b"{", headers=token).status_code == 400


def test_reserving_goes_by_the_tokens_name(served, workbench):
    alice, bob = (served.env(served.token(name)) for name in ("alice", "bob"))
    said = workbench.cli("inventory", "reserve", "here", "--reason", "new kernel", **alice).stdout
    assert re.fullmatch(r"here is reserved by alice until .*: new kernel\n", said)
    devices = served.client(bob["FARM_TOKEN"])._service.devices
    assert devices.fresh_states()[0].reserved_reason == "new kernel"
    for by, force, why in (
        (None, False, "by alice until .*: new kernel"),
        ("alice", False, "admin"),
        (None, True, "admin"),
    ):
        with pytest.raises(UserError, match=why):
            devices.release("here", by, force=force)
    assert served.client(alice["FARM_TOKEN"])._service.devices.release("here")
    assert devices.get("here").reserved_reason is None


@pytest.mark.parametrize(
    ("url", "why"), [("farm.test", "should look like"), ("http://me:pw@localhost", "goes in FARM_TOKEN")]
)
def test_a_bad_address_is_explained(monkeypatch, url, why):
    monkeypatch.setenv("FARM_URL", url)
    with pytest.raises(UserError, match=why):
        Farm()
