import re

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from farm.cli.app import build_app
from farm.model.errors import ServiceError
from farm.store.tables import evidence
from farm.web.app import create_app
from farm.web.report import html_report
from tests.web.serving import MARKUP_MODEL, TestClient, client_of
from tests.web.synthetic import CAPPED_FROM_S, CAPPED_TO_S, CRASH, SLOWER_FROM_NIGHT, fill, spec


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def client(request, filled):
    if request.param == "sqlite":
        yield client_of(filled.database)
        return
    farm, _ = fill(request.getfixturevalue("postgres").create_database(), MARKUP_MODEL)
    yield client_of(farm.database)
    farm.database.close()


def test_the_api_gives_the_fleet(client):
    fleet = client.get("/api/fleet").json()
    assert [each["state"] for each in fleet["devices"]] == ["cooling", "running", "idle", "offline"]
    assert (fleet["schema"], fleet["queued"], fleet["open_alerts"], fleet["problems"]) == (1, 3, 3, [])
    assert fleet["runs"][0]["state"] == "running"


def test_the_api_gives_a_run_its_matrix_and_its_attempts(client, filled):
    run = client.get(f"/api/runs/{filled.sweep}").json()
    assert run["matrix"]["counts"].items() >= {"working": 7, "fallback": 1, "failed": 1}.items()
    task = client.get(f"/api/tasks/{run['results'][0]['task']}").json()
    assert (task["result"]["model"], task["attempt"]["held_back"]) == (MARKUP_MODEL, [])
    first = client.get(f"/api/attempts/{task['attempts'][0]}").json()["attempt"]
    assert first["verdict"] == "throttled"
    assert first["held_back"] == [{"from_s": CAPPED_FROM_S, "to_s": CAPPED_TO_S}]
    failed = client.get(f"/api/runs/{filled.sweep}?verdict=failed").json()["results"]
    assert [each["verdict"] for each in failed] == ["failed"]


def test_the_api_gives_comparisons_and_trends(client, filled):
    rows = client.get(f"/api/runs/{filled.paired}").json()["comparison"]["rows"]
    assert {row["model"] for row in rows if row["regression"]} == {MARKUP_MODEL}
    series = client.get("/api/trends?job=nightly").json()["series"]
    assert [[step["index"] for step in each["change_points"]] for each in series if each["metric"]] == [
        [SLOWER_FROM_NIGHT]
    ] * 2


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/runs/r999", 404),
        ("/runs/r" + "9" * 30, 404),
        ("/runs/%3Cscript%3E%00", 404),
        ("/tasks/a1", 404),
        ("/attempts/a99999999999", 404),
        ("/runs?page=0", 400),
        ("/trends?page=many", 400),
        ("/trends?job=%00&page=99999999999999999999", 200),
        ("/runs/last?columns=%3Cscript%3E", 400),
        ("/runs/last?columns=model", 400),
        ("/runs/last?columns=prompt&verdict=&row=%00&compared=x", 200),
        ("/runs?label=commit", 400),
        ("/runs?label=%00=%3Cscript%3E", 200),
        ("/runs/r1,r999", 404),
        ("/runs/r1,", 404),
    ],
)
def test_an_odd_address_is_explained(client, path, status):
    page, data = client.get(path), client.get(f"/api{path}")
    assert (page.status_code, data.status_code) == (status, status)
    assert "<script>" not in page.text
    assert ("error" in data.json()) == (status != 200)


def test_an_empty_store_and_a_task_in_every_state_have_pages(farm):
    client = client_of(farm.database)
    assert "No runs yet" in client.get("/").text
    assert "No trends yet" in client.get("/trends").text
    farm.submit("job", [spec(None)], ["phone-a"])
    assert "No attempt has started" in client.get("/tasks/t1").text
    assert "No attempt has started" in html_report(farm.database, "last")
    (attempt,) = farm.start()
    assert "when the attempt ends" in client.get("/tasks/t1").text
    farm.deliver(attempt)
    farm.start()
    with farm.database.write() as tx:
        tx.execute(evidence.delete())
    assert "There is no log" in client.get("/tasks/t1").text
    assert client.get("/api/attempts/a1/log").status_code == 404


def test_a_store_that_is_down_at_the_start_is_used_once_it_is_up(farm):
    def store():
        if is_down:
            raise ServiceError("the store at db:5432 cannot be used")
        return farm.database

    client, is_down = TestClient(create_app(store), base_url="http://localhost"), True
    assert client.get("/api/fleet").status_code == 503
    is_down = False
    assert client.get("/api/fleet").status_code == 200


def test_a_large_run_makes_a_small_page_that_still_shows_what_failed(farm):
    farm.submit("large", [spec("z-fails"), *(spec(f"m{n}") for n in range(1500))], ["phone-a"])
    farm.deliver(*farm.start(), findings=[CRASH])
    farm.start()
    client = client_of(farm.database)
    page = client.get("/runs/last").text
    assert page.count("<tr") == 60 + 100 + 2
    assert "<span>z-fails</span>" in page
    last = client.get("/api/runs/last?page=16").json()
    assert (last["pages"], last["total"], last["results"][-1]["model"]) == (16, 1501, "m1499")
    report = html_report(farm.database, "last")
    assert (report.count("<tr"), report.count('class="stack task"')) == (60 + 1000 + 2, 100)
    assert "1,000 of 1,501 tasks" in report
    assert 'id="t1"' in report


def test_a_long_log_is_cut_on_the_page_and_whole_in_the_api(farm):
    output = "first\u202e\0\n" + "x" * 2_000_000 + "\nlast"
    farm.submit("job", [spec("m")], ["phone-a"])
    farm.deliver(*farm.start(), output=output)
    client = client_of(farm.database)
    page = client.get("/attempts/a1").text
    assert len(page) < 500_000
    assert all(text in page for text in (r"first\u202e\x00", "1.6 MB not shown", "\nlast"))
    assert output in client.get("/api/attempts/a1/log").text


def test_a_runs_page_reads_tasks_and_attempts_only_through_an_index(filled):
    """So that it takes no longer however much else is stored."""
    engine, asked = filled.database.engine, []

    def record(connection, cursor, statement, parameters, *_):
        asked.append((statement, parameters))

    sa.event.listen(engine, "before_cursor_execute", record)
    for run in (filled.paired, "last"):
        assert client_of(filled.database).get(f"/runs/{run}").status_code == 200
    sa.event.remove(engine, "before_cursor_execute", record)
    with engine.connect() as connection:
        steps = [
            row[-1]
            for sql, values in asked
            for row in connection.exec_driver_sql(f"explain query plan {sql}", values)
        ]
    assert any(step.startswith("SEARCH attempts") for step in steps)
    assert [step for step in steps if re.match(r"SCAN (tasks|attempts|evidence)|.*\(rowid>\?\)", step)] == []


def test_links_are_relative_so_that_a_proxy_may_add_a_path(filled):
    for path in ("/", "/runs", "/runs/last", "/attempts/a49", "/trends"):
        targets = re.findall(r'(?:href|src)="([^"]*)"', client_of(filled.database).get(path).text)
        assert {target.partition("/")[0] for target in targets} == {"." * path.count("/")}


def test_report_writes_a_file_or_a_pipe(filled, tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_HOME", str(filled.home))
    app, target = build_app(["report"]), tmp_path / "out.html"
    assert CliRunner().invoke(app, ["report", filled.paired, "-o", str(target)]).exit_code == 0
    assert "2 slower, 2 no change" in target.read_text(encoding="utf-8")
    assert CliRunner().invoke(app, ["report", filled.sweep]).stdout.startswith("<!doctype html>")
