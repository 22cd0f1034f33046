"""What the dashboard shows of a farm in trouble, in a real browser and on both stores."""

import re
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from farm.model.device import Device, DeviceFacts
from farm.model.heat import Reading
from farm.model.plan import Plan, PlannedTask, Pool
from farm.model.verdict import Verdict
from farm.scheduler.scheduler import Scheduler
from farm.store import attempts, devices, runs, tasks, workers
from farm.web import view_cache
from farm.web.report import html_report
from tests.web import troubled
from tests.web.browsing import assert_markup_is_text
from tests.web.serving import MARKUP_MODEL, client_of, serving
from tests.web.synthetic import SyntheticFarm, spec
from tests.web.troubled import ERROR, LONG, PROVENANCE, SERVER

STORES = ["sqlite", "postgresql"]
CLIPPED = """all => {
  const right = each => each.getBoundingClientRect().right;
  const clipped = all.filter(each => right(each) > right(each.closest(".scroll, body")) + 1);
  return clipped.map(each => each.innerText);
}"""


def store_url(request, folder):
    if request.param == "sqlite":
        return f"sqlite:///{folder}/farm.db"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture(scope="module", params=STORES)
def site(request, tmp_path_factory):
    """Shared, so only to be read."""
    made = troubled.fill(store_url(request, tmp_path_factory.mktemp("troubled")))
    with serving(made.farm.database) as made.url:
        yield made
    made.farm.database.close()


@pytest.fixture(params=STORES)
def own_farm(request, tmp_path):
    made = SyntheticFarm(store_url(request, tmp_path))
    made.add_device("phone-a")
    yield made
    made.database.close()


def refresh(page):
    """As the page does by itself every few seconds."""
    assert page.evaluate("refresh()") == ""


def open_report(page, site, name, folder):
    path = folder / "report.html"
    path.write_text(html_report(site.farm.database, name), encoding="utf-8")
    page.goto(path.as_uri())


def test_the_queue_is_grouped_by_reason_and_each_task_gives_its_own(page, site):
    for path in ("", f"runs/{site.queue}"):
        page.goto(site.url + path)
        expect(page.locator("#queue")).to_contain_text("29 tasks waiting, 16 of them stuck")
        reasons = [
            "14 stuck phone-b is offline",
            "2 stuck waits for a task that is stuck",
            "13 waiting phone-a is",
        ]
        expect(page.locator("#queue li")).to_contain_text(reasons)
    page.locator("#results tbody tr").nth(27).get_by_role("link").click()
    expect(page.locator(".why")).to_contain_text("stuck phone-b is offline")
    page.go_back()
    page.locator("#results tbody tr").nth(29).get_by_role("link").click()
    expect(page.locator(".why")).to_contain_text("stuck waits for t")


def test_a_tile_gives_each_npu_its_temperature_and_all_of_its_advice(page, site):
    page.goto(site.url)
    slots = page.locator(".device", has_text=SERVER).locator(".slot")
    expect(slots).to_have_text(
        [
            re.compile(each)
            for each in (
                r"npu0\s+28 °C\s+running\s+t\d+ ",
                r"npu1\s+96 °C hot\s+cooling\s+t",
                r"npu2\s+31 °C",
            )
        ]
    )
    assert (
        len({each.evaluate("e => getComputedStyle(e).color") for each in slots.locator(".degrees").all()})
        == 2
    )
    expect(page.locator(".device", has_text="phone-b")).to_contain_text(
        "Check its cable, and run adb devices."
    )


def test_a_server_that_went_offline_keeps_its_last_temperature(page, own_farm):
    facts = DeviceFacts(platform="ascend", slots=("npu0", "npu1"))
    with own_farm.database.write() as tx:
        devices.register(tx, SERVER, Device(transport="ssh", platform="ascend", host="atlas", worker="gone"))
        hot = Reading(at=own_farm.now - 600, chip_c=96, npus={"npu1": (96, own_farm.now - 600)})
        devices.save_probe(tx, SERVER, facts, hot)
    with serving(own_farm.database) as url:
        page.goto(url)
        (slot,) = page.locator(".slot").all_inner_texts()
    assert " ".join(slot.split()) == "npu1 96 °C hot (10 min ago)"


def test_a_run_tells_of_its_retries_and_accounts_for_every_finding(page, site):
    page.goto(f"{site.url}runs/{site.retried}")
    expect(page.locator("#tally")).to_contain_text("1 tried again")
    expect(page.locator("#retries")).to_contain_text("throttled clock-capped")
    page.locator("#retries").get_by_role("link").click()
    expect(page.locator(".outcome")).to_contain_text("not to be trusted")
    page.goto(f"{site.url}runs/{site.gemma}")
    lost, too_fast = page.locator("#findings li").all()
    for reason in ("The phone rebooted.", "The cable was pulled."):
        expect(lost.get_by_text(reason)).to_be_visible()
    expect(too_fast).to_contain_text("24 tasks")
    expect(too_fast.locator("> small a")).to_have_count(24)
    expect(page.locator("#causes")).to_contain_text("gemma-3-1b-it (q4_0), gemma-3-4b-it (q4_0)")


def test_ticked_runs_make_one_matrix_on_a_page_and_in_a_report(page, site, tmp_path):
    page.goto(f"{site.url}runs")
    for run in (site.gemma, site.crash):
        page.get_by_label(f"Tick {run}", exact=True).check()
    page.evaluate("shown = null")  # As if the list had changed.
    refresh(page)
    page.get_by_role("button", name="one matrix").click()
    expect(page).to_have_url(f"{site.url}runs/{site.crash},{site.gemma}")
    rows = [re.compile(rf"{LONG}.*failed", re.DOTALL), re.compile("gemma-3-1b"), re.compile("gemma-3-4b")]
    expect(page.locator("#matrix tbody tr")).to_have_text(rows)
    page.locator("#matrix").get_by_role("link", name="implausible").first.click()
    expect(page.locator("#results tbody tr")).to_have_count(12)
    open_report(page, site, f"{site.crash}..{site.gemma}", tmp_path)
    expect(page.locator("#matrix tbody tr")).to_have_text(rows)
    expect(page.locator("#runs li")).to_have_count(3)


def test_long_names_push_no_answer_off_the_screen(page, site):
    answers = page.locator("#comparison td, #results .badge, .cell, .degrees")
    for path in ("", "runs", "trends", f"runs/{site.gemma}", f"runs/{site.paired}"):
        page.goto(site.url + path)
        assert "`" not in page.locator("main").text_content(), path
        for width in (390, 768, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") == width, path
            assert answers.evaluate_all(CLIPPED) == [], (path, width)
    expect(page.locator("#comparison tbody tr").first).to_contain_text(re.compile(r"^\s*slower\s+-\d+\.\d%"))
    assert page.locator("#comparison").text_content().count("prompt=128") == 1


def test_a_comparison_and_its_tasks_name_their_builds(page, site, tmp_path):
    for is_report in (True, False):
        if is_report:
            open_report(page, site, site.paired, tmp_path)
        else:
            page.goto(f"{site.url}runs/{site.paired}")
        card = page.locator("#comparison").text_content()
        assert "Builds: old is b6100." in card
        assert "Correctness: not checked" in card
    page.locator("#results tbody a").first.click()
    expect(page.locator(".facts")).to_contain_text("old b6100")


def test_alerts_name_their_job_follow_its_tab_and_link_both_sides(page, site):
    page.goto(f"{site.url}trends")
    expect(page.locator("#alerts li")).to_have_count(8)
    page.get_by_label("Jobs").get_by_role("link", name="nightly").click()
    expect(page.locator("#alerts li")).to_have_count(2)
    # r7 lies between, and gave no number.
    expect(page.locator("#alerts li").first.get_by_role("link")).to_have_text(["nightly", "r6", "r8", "t8"])
    expect(page.locator(".series").first.locator("p small a")).to_have_text(["r6", "r8"])


def test_a_log_opens_at_its_error_line_and_the_report_keeps_it(page, site, tmp_path):
    page.goto(f"{site.url}runs/{site.crash}")
    for is_report in (False, True):
        if is_report:
            open_report(page, site, site.crash, tmp_path)
        page.locator("#matrix .cell").click()
        expect(page.locator("mark")).to_have_text(ERROR)
        page.get_by_role("link", name="Go to the error").click()
        expect(page.locator("mark")).to_be_in_viewport()


def test_a_correctness_task_shows_each_question_beside_its_answer(page, site):
    page.goto(f"{site.url}runs/{site.questions}")
    page.locator("#matrix .cell").click()
    wrong, right = page.locator(".exchange").first, page.locator(".exchange").last
    expect(wrong).to_contain_text(re.compile(r"What is 2 \+ 2\?.*Five.*It lacks 'four'", re.DOTALL))
    expect(right).to_contain_text(re.compile(r"capital of France\?.*Paris, of course", re.DOTALL))
    assert_markup_is_text(page, MARKUP_MODEL)


def test_a_run_shows_where_it_came_from_and_its_label_finds_it(page, site, tmp_path):
    open_report(page, site, site.paired, tmp_path)
    in_the_report = page.locator("#provenance").text_content()
    page.goto(f"{site.url}runs/{site.paired}")
    card = page.locator("#provenance")
    assert card.text_content() == in_the_report
    for text in (PROVENANCE.submitted_by, "version=b6100", "BUILD=/home/mei", "fbb18da3171e", "rerun ofr1"):
        expect(card).to_contain_text(text)
    expect(card.locator("pre")).to_be_hidden()
    card.get_by_text("The job").click()
    expect(card.locator("pre")).to_be_visible()
    assert_markup_is_text(page, MARKUP_MODEL)
    card.get_by_role("link", name="branch=").click()
    expect(page.locator("#runs li")).to_contain_text([f"by {PROVENANCE.submitted_by}"])
    expect(page.locator("#runs li")).to_have_count(1)


def test_a_bad_parameter_is_refused_with_the_choices(page, site):
    for query, choice in (
        ("verdict=bad", "ok, degraded"),
        ("columns=nope", "prompt_tokens"),
        ("page=x", "from 1"),
    ):
        assert page.goto(f"{site.url}runs/last?{query}").status == 400
        expect(page.locator(".error")).to_contain_text(choice)


def test_a_refresh_keeps_the_focus_and_a_lost_task_follows_resume(page, own_farm):
    run = own_farm.submit("job", [spec("m"), spec("n")], ["phone-a"])
    troubled.lose(own_farm, *own_farm.start())
    with serving(own_farm.database) as url:
        page.goto(f"{url}runs/last")
        second_link = page.locator("#results").get_by_role("link", name="t1")
        second_link.focus()
        page.evaluate("shown = null")  # As if the run had changed.
        refresh(page)
        expect(second_link).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator(".title")).to_contain_text("lost")
        with own_farm.database.write() as tx:
            tasks.revive(tx, run, [Verdict.LOST])
        expect(page.locator(".why")).to_contain_text("stuck phone-a is offline")


def test_a_deleted_run_leaves_every_page(page, own_farm, monkeypatch):
    monkeypatch.setattr(view_cache, "_QUICK", 0)
    monkeypatch.setattr(view_cache, "_REST_IF_CHANGED", 1e6)
    for _ in range(3):
        own_farm.submit("job", [spec("m")], ["phone-a"])
        own_farm.work(lambda *_: {})
    with serving(own_farm.database) as url:
        page.goto(f"{url}trends")
        expect(page.locator(".series").first).to_contain_text("in 3 runs")
        assert page.request.get(f"{url}api/runs/r1..r3").json()["total"] == 3
        with own_farm.database.write() as tx:
            runs.remove(tx, 2)
        refresh(page)
        assert "in 2 runs" in page.locator(".series").first.text_content()
        assert page.request.get(f"{url}api/runs/r1..r3").json()["total"] == 2
        assert page.goto(f"{url}runs/r2").status == 404


@contextmanager
def only_reading(database):
    statements = []

    def record(connection, cursor, statement, *_):
        statements.append(statement.split()[0].upper())

    sa.event.listen(database.engine, "before_cursor_execute", record)
    yield
    sa.event.remove(database.engine, "before_cursor_execute", record)
    assert not {"INSERT", "UPDATE", "DELETE"} & set(statements)


def test_embedded_mode_shows_what_is_known_and_how_old_it_is(page, farm):
    """Its store is always SQLite."""
    plan = Plan("job", "job.yaml", [Pool("phones", {"phone-a": 0})], [PlannedTask(spec(m), 0) for m in "mn"])
    with farm.database.write() as tx:
        devices.register(tx, "server", Device(transport="ssh", host="atlas"))
        devices.save_reading(tx, "phone-a", Reading(at=farm.now, chip_c=30))
    farm.now += 600
    with serving(farm.database) as url:
        phone, server = (page.locator(".device", has_text=name) for name in ("phone-a", "server"))
        page.goto(url)
        expect(phone).to_contain_text("Last seen 10 min ago")
        expect(server).to_contain_text("not probed yet")
        expect(page.locator(".device[data-tone=unknown]")).to_have_count(2)

        with farm.database.write() as tx:
            run = runs.create(tx, plan, worker=runs.NOBODY)
        refresh(page)
        assert "interrupted" not in page.locator("main").text_content()
        expect(page.locator("#queue")).to_contain_text("2 waiting its run is starting")

        with farm.database.write() as tx:
            workers.check_in(tx, "submit-1", "embedded")
            runs.adopt(tx, run, "submit-1")
        (lease,) = Scheduler(farm.database, lease_seconds=1e9).step()
        with farm.database.write() as tx:
            attempts.heartbeat(tx, {attempts.claim(tx, lease.attempt_id, "submit-1").id: (("running", ""),)})
        refresh(page)
        expect(phone).to_have_attribute("data-tone", "running")

        farm.now += 180  # It was killed.
        with only_reading(farm.database):
            refresh(page)
            expect(phone).to_contain_text("silent for 3 min. To go on: farm resume r1")
            for path in ("", "runs/r1", "tasks/t1"):
                page.goto(url + path)
                assert page.locator("[data-tone=running]").count() == 0, path
    states = [each["state"] for each in client_of(farm.database).get("/api/fleet").json()["devices"]]
    assert states == ["interrupted", "unknown"]
