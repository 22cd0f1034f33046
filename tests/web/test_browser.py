"""Every page in a real browser."""

import pytest
from playwright.sync_api import expect

from farm.web.report import html_report
from tests.web.browsing import assert_markup_is_text
from tests.web.searching import Search
from tests.web.serving import MARKUP_MODEL, MARKUP_OUTPUT, serving
from tests.web.synthetic import CAPPED_FROM_S, CAPPED_TO_S, CRASH, SLOWER_FROM_NIGHT, SyntheticFarm, spec


@pytest.fixture(scope="module")
def site(filled):
    with serving(filled.database) as url:
        yield url


def test_the_fleet_shows_states_temperatures_and_the_queue(page, site):
    page.goto(site)
    busy = page.locator(".device", has_text="phone-b")
    for text in ("running", "71 °C", "simulated", MARKUP_MODEL):
        expect(busy).to_contain_text(text)
    expect(page.locator(".device", has_text="phone-d")).to_contain_text("Temperature unknown")
    expect(page.locator("#queue")).to_contain_text("3 tasks waiting")
    assert_markup_is_text(page, MARKUP_MODEL)
    page.get_by_role("link", name="All runs").click()
    page.get_by_role("link", name="sweep").click()
    expect(page.locator("#tally")).to_contain_text("1 failed")


def test_a_cell_leads_to_its_attempts_and_the_throttled_stretch_is_marked(page, site, filled):
    page.goto(f"{site}runs/{filled.sweep}")
    assert_markup_is_text(page, MARKUP_MODEL, MARKUP_OUTPUT)
    page.locator("#matrix tr", has_text=MARKUP_MODEL).get_by_role("link").last.click()
    expect(page.locator("figure")).to_have_count(2)
    assert page.locator(".band").count() == 0
    page.get_by_role("link", name="Attempt 1").click()
    expect(page.locator(".band-label")).to_have_text(["throttled", "throttled"])
    expect(page.locator(".outcome")).to_contain_text("not to be trusted")
    band, area = (page.locator(each).first.bounding_box() for each in (".band", ".plot .grid"))
    seconds = [30 * (band["x"] + offset - area["x"]) / area["width"] for offset in (0, band["width"])]
    assert seconds == pytest.approx([CAPPED_FROM_S, CAPPED_TO_S], abs=0.2)
    assert_markup_is_text(page, MARKUP_MODEL, MARKUP_OUTPUT)
    page.get_by_role("link", name="Whole log").click()
    expect(page.locator("body")).to_contain_text(MARKUP_OUTPUT)
    assert page.evaluate("window.ran") is None


def test_a_comparison_leads_to_the_rounds_behind_it(page, site, filled):
    page.goto(f"{site}runs/{filled.paired}")
    expect(page.locator("#comparison")).to_contain_text("2 slower, 2 no change")
    page.locator("#comparison").get_by_role("link", name="slower").first.click()
    expect(page.locator("#results tbody tr")).to_have_count(8)
    expect(page.locator("#results tbody tr", has_text=MARKUP_MODEL)).to_have_count(8)
    page.locator("#matrix tr", has_text=MARKUP_MODEL).get_by_role("link").first.click()
    expect(page.locator("#results tbody tr")).to_have_count(4)
    assert_markup_is_text(page, MARKUP_MODEL)


def test_trends_mark_the_step_and_lead_to_each_night(page, site):
    page.goto(f"{site}trends")
    series = page.locator(".series", has_text="decode tok/s")
    expect(series.locator(".mark")).to_contain_text("-8.")
    expect(series).to_contain_text(f"slower since r{SLOWER_FROM_NIGHT + 1} ")
    expect(page.locator("#alerts li")).to_have_count(3)
    assert_markup_is_text(page, MARKUP_MODEL)
    series.locator(".dot.untrusted").click()
    expect(page.locator(".outcome")).to_contain_text(CRASH.message)


def test_every_page_fits_a_phone_and_gives_each_state_a_word(page, site, filled):
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("", "runs", f"runs/{filled.sweep}", f"runs/{filled.paired}", "attempts/a49", "trends"):
        assert page.goto(site + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        words = page.locator(".badge, .cell").all_text_contents()
        assert words
        assert all(any(map(str.isalpha, word)) for word in words)


def test_the_theme_follows_the_system_until_it_is_switched(page, site):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0]) < 128

    page.goto(site)
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    assert not is_dark()


def test_an_open_page_waits_for_a_run_and_follows_it(page, farm):
    with serving(farm.database) as url:
        page.goto(f"{url}runs/last")
        farm.submit("live", [spec(MARKUP_MODEL)], ["phone-a"])
        (attempt,) = farm.start()
        expect(page.locator("#matrix")).to_contain_text("running")
        farm.deliver(attempt)
        farm.start()
        expect(page.locator("#matrix")).to_contain_text("working")
        assert_markup_is_text(page, MARKUP_MODEL)
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")


def test_an_open_page_follows_a_bisection_to_its_culprit(page, farm):
    search = Search(farm, builds=16, first_bad=11, unbuilt=[7], subject=MARKUP_OUTPUT)
    page.set_viewport_size({"width": 360, "height": 740})
    with serving(farm.database) as url:
        page.goto(f"{url}runs/last")
        expect(page.locator(".stretches")).to_contain_text("in question b8..b15")
        search.finish()
        expect(page.locator("#bisection h2")).to_have_text("The first bad build is b11.")
        expect(page.locator(".stretches li")).to_have_text(["skipped b7", "last good b10", "first bad b11"])
        strip, culprit = (
            page.locator(each).bounding_box() for each in (".builds", ".builds [data-tone=failed]")
        )
        assert 16 * (culprit["x"] - strip["x"]) / strip["width"] == pytest.approx(11, abs=0.2)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert_markup_is_text(page, MARKUP_OUTPUT)
        page.locator("#measurements tr", has_text="b11").get_by_role("link").first.click()
        expect(page.locator(".facts")).to_contain_text("b11")


def test_pages_say_when_postgresql_is_down_and_recover(page, postgres):
    farm = SyntheticFarm(postgres.create_database())
    farm.add_device("phone-a")
    with serving(farm.database) as url:
        page.goto(url)
        postgres.stop()
        try:
            expect(page.get_by_role("alert")).to_contain_text("The store cannot be reached")
            expect(page.locator(".device")).to_contain_text("phone-a")
            opened_meanwhile = page.context.new_page()
            assert opened_meanwhile.goto(url).status == 503
        finally:
            postgres.start()
        farm.add_device("phone-b")
        for each in (opened_meanwhile, page):
            expect(each.locator(".device")).to_have_count(2)
            expect(each.get_by_role("alert")).to_be_hidden()
    farm.database.close()


def test_a_browser_given_the_token_stays_live(page, farm):
    token = "0123456789abcdef"
    with serving(farm.database, token) as url:
        page.goto(url.replace("//", f"//wall:{token}@"))
        farm.add_device("phone-b")
        expect(page.locator(".device")).to_have_count(2)
        assert token not in page.content()


def test_the_report_is_whole_without_a_server(page, filled, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(html_report(filled.database, filled.sweep), encoding="utf-8")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(path.as_uri())
    assert page.evaluate("getComputedStyle(document.querySelector('main')).display") == "grid"
    assert_markup_is_text(page, MARKUP_MODEL, MARKUP_OUTPUT)
    page.locator("#matrix tr", has_text=MARKUP_MODEL).get_by_role("link").last.click()
    expect(page.locator(":target .band-label")).to_have_count(2)
    targets = page.locator("a[href]").evaluate_all("links => links.map(a => a.getAttribute('href'))")
    assert all(each == "#" or page.locator(each).count() == 1 for each in set(targets))
    assert asked == [path.as_uri()]
