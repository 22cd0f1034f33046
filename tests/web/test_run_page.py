"""What a run's page shows of operators and of a bisection."""

import re

from farm.web.report import html_report
from tests.report.made_up import cases, piece, result, store_run
from tests.web.searching import Search
from tests.web.serving import MARKUP_MODEL, client_of
from tests.web.synthetic import spec


def cards(html):
    return re.findall(r'<section class="card" id="(\w+)"', html)


def words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def test_operator_tests_alone_show_no_matrix_of_models(farm):
    wrong = piece(cases("MUL_MAT", "<img>", passed=4, wrong=4), cases("ROPE", passed=30, inconclusive=4))
    run = store_run(farm, "operators", [wrong, piece(verdict="lost")])
    client = client_of(farm.database)
    for html in (client.get(f"/runs/{run}").text, html_report(farm.database, run)):
        assert cards(html) == ["operators", "results", "findings"]
        for text in ("◐ 30 passed, 4 inconclusive", "is wrong from 5 rows on", "Incomplete tasks t2"):
            assert text in words(html)
        assert "<img>" not in html
    assert "cases inconclusive 4" in words(client.get("/tasks/t1").text)
    answer = client.get(f"/api/runs/{run}").json()
    assert (answer["matrix"]["operators"]["counts"]["wrong"], "bisection" in answer) == (4, False)


def test_a_large_operator_matrix_keeps_its_worst_rows_beside_the_models(farm):
    many = piece(*(cases(f"OP{at}", passed=1) for at in range(70)), cases("ZZZ", crashed=1))
    run = store_run(farm, "both", [many, result(MARKUP_MODEL, "degraded", fallbacks={"ROPE": 60})])
    html = client_of(farm.database).get(f"/runs/{run}").text
    assert cards(html)[:4] == ["matrix", "causes", "operators", "fallbacks"]
    for text in ("ZZZ f32 ✗ 1 crashed", "The worst 60 of 71 rows", "ROPE 1 60 t2 phone"):
        assert text in words(html)
    assert "<img" not in html


def test_a_bisection_shows_its_search_and_no_matrix(farm):
    search = Search(farm, builds=8, first_bad=5, unbuilt=[4])
    search.finish()
    client = client_of(farm.database)
    for html in (client.get(f"/runs/{search.run}").text, html_report(farm.database, search.run)):
        assert cards(html)[:3] == ["bisection", "measurements", "results"]
        assert "last good b3 skipped b4 in question b5" in words(html)
    answer = client.get(f"/api/runs/{search.run}").json()
    assert (answer["matrix"], answer["bisection"]["range"]) == (None, ["builds/b3", "builds/b5"])


def test_a_bisection_that_nobody_attends_says_that_it_has_stopped(farm):
    search, client = Search(farm, builds=8, first_bad=5), client_of(farm.database)
    assert "has stopped" not in client.get("/runs/last").text
    search.advance()
    assert "The search has stopped. To go on: farm resume r1" in words(client.get("/runs/last").text)


def test_several_runs_give_the_waiting_tasks_of_each(farm):
    for _ in range(2):
        farm.submit("job", [spec("m")], ["phone-a"])
    waiting = client_of(farm.database).get("/api/runs/r1,r2").json()["waiting"]
    assert [each["run"] for each in waiting] == ["r1", "r2"]
