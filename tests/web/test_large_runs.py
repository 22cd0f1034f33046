"""The page of a run that is too large to be read at once. Here, that is one of more than 3 tasks."""

import threading

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from farm.model.verdict import Judgement, Verdict
from farm.store import listing, results, runs, tables, tasks
from farm.store.listing import Listing
from farm.web import kept_overviews, shown_runs, troubles, views
from farm.web.report import html_report
from tests.report.made_up import finding, result, store_run
from tests.web.browsing import assert_markup_is_text
from tests.web.serving import MARKUP_MODEL, client_of, serving
from tests.web.synthetic import CAPPED, CRASH, SyntheticFarm, add_comparison, add_sweep, spec
from tests.web.test_run_page import cards, words


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    for module in (shown_runs, views):
        monkeypatch.setattr(module, "MOST_READ_AT_ONCE", 3)


@pytest.fixture(params=["sqlite", "postgresql"])
def either(request, tmp_path):
    """A farm on each database."""
    is_sqlite = request.param == "sqlite"
    made = SyntheticFarm(
        f"sqlite:///{tmp_path}/farm.db"
        if is_sqlite
        else request.getfixturevalue("postgres").create_database()
    )
    for name in ("phone-a", "phone-b"):
        made.add_device(name)
    yield made
    made.database.close()


def models(count, **more):
    return [spec(f"m{n}", **more) for n in range(count)]


def test_the_first_view_has_counts_outcome_and_troubles_and_the_rest_follows(either, monkeypatch):
    add_sweep(either, MARKUP_MODEL, "")
    client = client_of(either.database)
    first = client.get("/runs/r1").text
    assert cards(first) == ["later", "results", "retries", "findings"]
    for text in ("r1 failed simulated", "7 ok 1 degraded 1 failed 1 tried again", "from all 9 tasks"):
        assert text in words(first)
    assert client.head("/runs/r1?wait=1").status_code == 200
    whole = client.get("/runs/r1").text
    assert cards(whole)[:2] == ["matrix", "causes"]
    monkeypatch.undo()
    assert whole == client_of(either.database).get("/runs/r1").text


def test_the_first_view_decodes_only_its_page_and_some_of_each_trouble(farm, monkeypatch):
    store_run(farm, "job", [*(result(f"m{n}", "cancelled") for n in range(130)), result("z", "failed")])
    decoded, decode = [], results._result
    monkeypatch.setattr(results, "_result", lambda row, *more: decoded.append(row.id) or decode(row, *more))
    monkeypatch.setattr(troubles, "_MOST_READ_BESIDES", 10)
    text = words(client_of(farm.database).get("/runs/r1").text)
    assert sorted(decoded) == [*range(1, 106), 131]
    assert "Of 106 of the 131 tasks: those listed above, and all but 25 of the others" in text


def test_json_reports_and_narrowed_pages_wait_for_what_they_need(farm):
    farm.add_device("phone-b")
    add_sweep(farm, "m", "")
    answer = client_of(farm.database).get("/api/runs/r1").json()
    assert (answer["matrix"]["counts"]["failed"], "as_of" in answer) == (1, False)
    assert cards(html_report(farm.database, "r1"))[:2] == ["matrix", "causes"]
    assert "Results: m 3 tasks" in words(client_of(farm.database).get("/runs/r1?row=m").text)
    for query in ("columns=nothing", "columns=model", "wait=perhaps"):
        assert client_of(farm.database).get(f"/runs/r1?{query}").status_code == 400


def test_a_cells_link_needs_no_second_overview(farm, monkeypatch):
    store_run(farm, "job", [result(f"m{n}") for n in range(4)])
    client = client_of(farm.database)
    client.get("/runs/r1?wait=1")
    monkeypatch.delattr(kept_overviews, "overview_of")
    assert "Results: m1 1 task" in words(client.get("/runs/r1?columns=quantization&row=m1").text)


def test_while_a_run_goes_on_its_counts_are_current_and_its_matrix_tells_its_age(either):
    either.submit("job", models(4), ["phone-a"])
    client = client_of(either.database)
    (attempt,) = either.start()
    assert "later" not in cards(client.get("/runs/r1?wait=1").text)
    either.deliver(attempt, findings=[CRASH])
    (attempt,) = either.start()
    text = words(client.get("/runs/r1").text)
    for part in ("1 failed 3 to go", "when 0 of 4 tasks had ended", "Matrix as of", "t1 failed"):
        assert part in text
    either.deliver(attempt)
    either.work(lambda *_: {})
    assert "r1 failed simulated 3 ok 1 failed" in words(client.get("/runs/r1").text)
    answer = client.get("/api/runs/r1").json()
    assert (answer["matrix"]["counts"]["working"], "as_of" in answer) == (3, False)


def test_a_cells_link_keeps_its_columns_when_the_usual_ones_change(farm):
    store_run(farm, "job", [result(f"m{n}") for n in range(4)])
    kept = kept_overviews.KeptOverviews()

    def columns_under(asked):
        with farm.database.read() as tx:
            shown = shown_runs.shown_runs(tx, "r1")
            stamp = kept_overviews.stamp_of(tx, shown)
        return kept.get(farm.database, shown, asked, stamp, may_lag=False).overview.matrix.column_axis

    assert columns_under(None) == "quantization"
    with farm.database.write() as tx:
        for task in tasks.among(tx, [1, 2]):
            other = task.spec.model_copy(update={"engine": "other"})
            tx.execute(tables.tasks.update().where(tables.tasks.c.id == task.id).values(spec=other))
        tasks.revise(tx, 1, Judgement(verdict="ok", version=1))
    assert (columns_under("quantization"), columns_under(None)) == ("quantization", "engine")


def test_a_narrowed_page_of_a_live_run_answers_from_the_cards_at_hand(farm, monkeypatch):
    farm.submit("job", models(4), ["phone-a"])
    client = client_of(farm.database)
    client.get("/runs/r1?wait=1")
    farm.deliver(*farm.start())
    farm.start()
    monkeypatch.delattr(kept_overviews, "overview_of")
    assert "Matrix as of" in words(client.get("/runs/r1?row=m0").text)


def test_a_narrowed_page_of_an_ended_run_lists_its_last_results(farm):
    farm.submit("job", models(4), ["phone-a"])
    client = client_of(farm.database)
    client.get("/runs/r1?wait=1")
    farm.work(lambda *_: {})
    text = words(client.get("/runs/r1?row=m3").text)
    assert ("Results: m3 1 task" in text, "as of" in text) == (True, False)


def test_counts_are_read_again_after_a_long_wait(farm, monkeypatch):
    farm.submit("job", models(4), ["phone-a"])
    overview_of = kept_overviews.overview_of

    def slowly(*arguments):
        overview = overview_of(*arguments)
        farm.deliver(*farm.start())
        farm.start()
        return overview

    monkeypatch.setattr(kept_overviews, "overview_of", slowly)
    answer = client_of(farm.database).get("/api/runs/r1").json()
    assert (answer["run"]["verdicts"], answer["as_of"]["finished"]) == ({"ok": 1}, 0)


def test_no_card_outlives_a_recheck_or_its_run(either):
    store_run(either, "job", [result(f"m{n}", "failed") for n in range(4)])
    client = client_of(either.database)
    for code in ("first-cause", "second-cause"):
        either.now += 1
        with either.database.write() as tx:
            tasks.revise(tx, 1, Judgement(verdict="failed", findings=[finding("failed", code)], version=1))
        html = client.get("/runs/r1").text
        assert ("matrix" in cards(html), code in html) == (False, True)
        assert f"{code} 1 cell" in words(client.get("/runs/r1?wait=1").text)
    with either.database.write() as tx:
        runs.remove(tx, 1)
    assert client.get("/runs/r1").status_code == 404


def test_an_outcome_that_needs_many_results_says_that_it_is_loading(farm):
    add_comparison(farm, "m")
    for failures in (3, 4):
        farm.submit("expecting", models(4, expected_failures=("failed",)), ["phone-a"])
        farm.work(lambda task, _, failures=failures: {"findings": [CRASH] * (task.model < f"m{failures}")})
    client = client_of(farm.database)

    def title(address):
        return words(client.get(f"/runs/{address}").text.partition("</h1>")[2].partition("</div>")[0])

    assert "outcomes of some runs are not known yet" in words(client.get("/runs/r1,r2").text)
    loading = "done simulated outcome loading"
    assert [title(run) for run in ("r1", "r2", "r3")] == [loading, "ok simulated", loading]
    assert [title(f"{run}?wait=1") for run in ("r1", "r3")] == ["regression simulated", "ok simulated"]
    assert "later" not in cards(client.get("/runs/r1,r2?wait=1").text)


def test_a_listing_counts_and_pages_across_runs_in_their_given_order(either):
    store_run(either, "old", [result(verdict=each) for each in ("ok", "failed", "ok")])
    either.submit("new", models(3), ["phone-a"])
    either.deliver(*either.start(), findings=[CAPPED])
    either.start()
    both = Listing([2, 1])
    with either.database.read() as tx:
        assert listing.counts(tx, both) == {"ok": 2, "failed": 1, "running": 1, "waiting": 2}
        for start in range(8):
            assert listing.task_ids(tx, both, start=start, limit=2) == [4, 5, 6, 1, 2, 3][start : start + 2]
        assert listing.task_ids(tx, Listing([2, 1], Verdict.OK), start=1, limit=9) == [3]
        assert listing.task_ids(tx, Listing([2, 1], "waiting", among=[1, 6]), limit=9) == [6]
        assert listing.counts(tx, Listing([1], among=[])) == {}
        assert listing.retried(tx, both, limit=9) == ([4], 1)


def test_the_first_view_uses_the_partial_indexes(farm):
    """A condition that is spelt otherwise than its index's would read every task, and nothing would fail."""
    farm.add_device("phone-b")
    add_sweep(farm, "m", "")
    engine, asked = farm.database.engine, []
    with engine.connect() as connection:
        connection.exec_driver_sql("update attempts set build_hash = 'b'")

    def record(connection, cursor, statement, parameters, *_):
        asked.append((statement, parameters))

    sa.event.listen(engine, "before_cursor_execute", record)
    client_of(farm.database).get("/runs/r1")
    sa.event.remove(engine, "before_cursor_execute", record)
    indexes = {"CASE WHEN": "ix_tasks_retried", "expects_": "ix_tasks_expecting", "LIKE": "ix_attempts_named"}
    with engine.connect() as connection:
        for word, index in indexes.items():
            plans = [
                str(connection.exec_driver_sql(f"explain query plan {sql}", values).all())
                for sql, values in asked
                if word in sql
            ]
            assert plans
            assert [plan for plan in plans if index not in plan] == []


def test_a_browser_fetches_the_slow_cards_and_stays_live_meanwhile(page, farm, monkeypatch):
    farm.submit("job", [spec(MARKUP_MODEL), *models(3)], ["phone-a"])
    overview_of, may_go_on = kept_overviews.overview_of, threading.Event()
    monkeypatch.setattr(kept_overviews, "overview_of", lambda *each: may_go_on.wait() and overview_of(*each))
    with serving(farm.database) as url:
        try:
            page.route("**/*wait=1*", lambda route: route.fulfill(status=504))
            page.goto(f"{url}runs/last")
            expect(page.locator("#later-failed")).to_be_visible()
            page.unroute("**/*wait=1*")
            farm.deliver(*farm.start(), findings=[CRASH])
            farm.start()
            expect(page.locator("#tally")).to_contain_text("1 failed")
            expect(page.locator("#later")).to_contain_text("Still loading")
        finally:
            may_go_on.set()
        expect(page.locator("#causes")).to_contain_text(CRASH.message)
        expect(page.locator("#later")).to_have_count(0)
        assert_markup_is_text(page, MARKUP_MODEL)
