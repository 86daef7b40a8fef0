"""The page and the report, in Chromium. Set FIRSTFAULT_SCREENSHOTS to a folder to keep pictures of them."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from browsing import REFRESH, fits, keep, visiting
from certificates import Authority
from firstfault.base.time import format_time
from firstfault.incidents.labels import read_labels
from running import lines, run
from standins import Receiver
from stories import MARKUP, SECRETS, Sidecar, broken, crowd, trio
from telemetry import record

LINKS = {"trace_url": "https://traces.example/{trace_id}", "runbook_url": "https://wiki.example/{service}"}
_RED_PIXELS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 == 0 && red > data[at + 1] + 100 && data[at + 3] > 200).length;
}"""
_LEAST_CONTRAST = """() => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = (element, colour = getComputedStyle(element).backgroundColor) =>
        colour == "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
    return Math.min(...[...document.querySelectorAll("body :not(svg, svg *, script)")]
        .filter((each) => each.checkVisibility() && [...each.childNodes].some((node) => node.data?.trim()))
        .map((each) => light(getComputedStyle(each).color) / light(behind(each)))
        .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module", params=[5, 500])
def system(request, fault):
    """The size, the culprit, the verdict, and the address of a sidecar in the middle of the incident."""
    culprit, exports = fault if request.param == 5 else crowd()
    sidecar = Sidecar(**LINKS)
    status = sidecar.play(exports, until=350)
    assert sum(each.role == "service" for each in status.frame.graph.instances) == request.param
    with sidecar.listening() as address:
        yield request.param, culprit, status.open[0].verdict, address


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [375, 1280], ids=["phone", "desktop"])
def test_an_incident_is_plain_at_a_glance_and_can_be_checked(browser, system, width, scheme):
    size, culprit, verdict, address = system
    with visiting(browser, f"http://{address}/", width, scheme) as page:
        keep(page, f"{size}-{width}-{scheme}")
        assert fits(page)
        assert page.evaluate(_LEAST_CONTRAST) >= 4.5
        background = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
        assert (int(background) < 128) == (scheme == "dark")
        for first_screen in ("#state", "h1", "dd code.suspect", ".reason >> nth=0"):
            expect(page.locator(first_screen)).to_be_in_viewport(ratio=1)
        expect(page.locator("#state")).to_have_text("Incident")
        expect(page.locator(".ages")).to_contain_text("s ago")
        expect(page.locator("dd code.suspect")).to_have_text(culprit)
        expect(page.locator(".reason span")).to_have_text([each.text for each in verdict.causes[0].evidence])
        expect(page.get_by_text("Example trace")).to_have_attribute(
            "href", f"https://traces.example/{verdict.examples[0][0]}"
        )
        expect(page.get_by_text("Runbook")).to_have_attribute("href", f"https://wiki.example/{verdict.path[0]}")

        assert len(verdict.path) == 3
        expect(page.locator(".map :is(.suspect, .path) > title")).to_have_text(verdict.path)
        expect(page.locator(".map .arrow.marked")).to_have_count(2)
        assert page.locator(".map rect").count() <= 14
        page.locator(".map").scroll_into_view_if_needed()
        expect(page.locator(".map .suspect rect")).to_be_in_viewport(ratio=0.99)

        drawn = [canvas.evaluate(_RED_PIXELS) for canvas in page.locator(".chart canvas").all()]
        assert len(drawn) >= 4
        assert min(drawn) > 100
        times = page.locator(".timeline time").all_inner_texts()
        assert times == sorted(times)
        assert len(times) >= 3
        expect(page.locator(".timeline .suspect code")).to_have_text(culprit)
        standing = [text.split(" · ")[0] for text in page.locator(".siblings tbody p").all_inner_texts()]
        assert standing == ["suspect", *["normal"] * (2 if size == 5 else 4)]
        page.locator(".siblings tbody tr").first.scroll_into_view_if_needed()
        expect(page.locator(".siblings tbody tr").first.locator("td").last).to_be_in_viewport()
        expect(page.locator(".logs code").first).to_contain_text("the ledger is locked")


def test_the_page_follows_the_sidecar_through_every_state(browser):
    sidecar, (_, exports) = Sidecar(), broken(trio(seconds=1000))

    def shows(state, headline):
        page.clock.run_for(REFRESH)
        expect(page.locator("#state")).to_have_text(state)
        expect(page.locator("h1")).to_contain_text(headline)
        keep(page, state)

    with ExitStack() as serving, visiting(browser, f"http://{serving.enter_context(sidecar.listening())}/") as page:
        shows("Blind", "Waiting for telemetry")
        sidecar.play(exports, until=200)
        shows("Learning", "Learning what is usual")
        sidecar.play(exports, 200, 350)
        shows("Incident", "Likely cause: payment")
        expect(page.locator(".chart canvas").first).to_be_visible()
        sidecar.play(exports, 350)
        shows("Healthy", "Likely cause: payment")
        page.get_by_role("link", name="System").click()
        shows("Healthy", "No incident is open")
        page.locator("nav a").click()
        expect(page.locator(".meta")).to_contain_text("Ended after")
        sidecar.at(1300)
        shows("Blind", "Likely cause: payment")
        expect(page.locator(".ages")).to_contain_text("traces silent for 5 min")
        serving.close()
        shows("Unknown", "Likely cause: payment")
        expect(page.get_by_role("alert")).to_contain_text("not answering")


def test_the_feedback_buttons_make_labels(browser, fault, tmp_path):
    sidecar = Sidecar(state_dir=tmp_path)
    sidecar.play(fault[1], until=330)

    def named():
        return [label[2:4] for label in sidecar.live.store.labels()]

    with sidecar.listening() as address, visiting(browser, f"http://{address}/", 375) as page:
        said = page.locator(".feedback output")
        page.get_by_role("button", name="Right").click()
        expect(said).to_contain_text(f"Right: it was {fault[0]}")
        assert named() == [("payment", fault[0])]
        page.get_by_role("button", name="Wrong").click()
        page.get_by_label("It was").fill("chekout")
        sidecar.play(fault[1], 330, 350)
        page.clock.run_for(REFRESH)  # A refresh must not take away what is being typed.
        expect(page.locator(".ages")).to_contain_text(format_time(sidecar.live.status.frame.graph.end, "%H:%M:%S"))
        page.get_by_role("button", name="Save").click()
        expect(said).to_contain_text("did you mean checkout?")
        keep(page, "feedback")
        assert fits(page)
        page.get_by_label("It was").fill("checkout")
        page.get_by_label("Kind").select_option("disk")
        page.get_by_role("button", name="Save").click()
        expect(said).to_have_text("Wrong: it was checkout (disk).")
        assert named() == [("checkout", "")]
        page.get_by_role("button", name="Not an incident").click()
        expect(page.get_by_role("button", pressed=True)).to_have_text("Not an incident")
        assert named() == [("", "")]


def test_another_site_can_neither_send_feedback_nor_frame_the_buttons(browser, fault):
    sidecar = Sidecar()
    (verdict,) = sidecar.play(fault[1], until=350).incidents
    post = """([url, options]) => fetch(url, {method: "POST", body: '{"answer": "right"}', ...options})
        .then((response) => response.status, () => "blocked")"""
    as_json = {"headers": {"Content-Type": "application/json"}}
    with sidecar.listening() as address, Receiver() as other, browser.new_context() as context:
        page, path = context.new_page(), f"/api/v1/incidents/{verdict.id}/feedback"
        page.goto(other.url)
        assert page.evaluate(post, [f"http://{address}{path}", as_json]) == "blocked"
        assert page.evaluate(post, [f"http://{address}{path}", {"mode": "no-cors"}]) == 0
        page.set_content(f"<iframe src='http://{address}/'></iframe>")
        assert page.frames[1].locator(".feedback").count() == 0
        # A site whose own name has been pointed at the sidecar is, to the browser, of the same origin.
        assert page.goto(f"http://other.test:{address.rpartition(':')[2]}/").status == 403
        assert page.evaluate(post, [path, as_json]) == 403
        assert sidecar.live.history.feedback == {}
        page.goto(f"http://{address}/")
        assert page.evaluate(post, [path, as_json]) == 200


def test_the_page_and_its_buttons_work_with_a_token_over_tls(browser, fault, tmp_path):
    sidecar = Sidecar(token="all-of-it")
    sidecar.play(fault[1], until=330)
    with sidecar.listening(Authority(tmp_path).context()) as address:
        url = f"https://ff.test:{address.rpartition(':')[2]}/"
        with browser.new_context(ignore_https_errors=True) as context:
            page = context.new_page()
            assert page.goto(url).status == 401
            page.get_by_label("Token").fill("all-of-it")
            page.keyboard.press("Enter")
            page.get_by_role("button", name="Right").click()
            expect(page.locator(".feedback output")).to_contain_text(f"Right: it was {fault[0]}")
            (cookie,) = context.cookies()
            assert (cookie["secure"], cookie["httpOnly"], "all-of-it" in cookie["value"]) == (True, True, False)


def stays_text(page, culprit):
    assert fits(page)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    for place in ("h1", "nav .row", ".map .suspect title", ".logs code >> nth=0", ".timeline .suspect"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("dd code.suspect")).to_have_text(culprit)
    expect(page.locator("dl")).to_contain_text(f"/pay{MARKUP[:27]}")
    expect(page.locator(".logs")).to_contain_text("declined password=<*>")
    assert [secret for secret in SECRETS if secret in page.content()] == []


def test_markup_stays_text_and_secrets_stay_out_of_the_page(browser, marked):
    sidecar = Sidecar(**LINKS)
    sidecar.play(marked[1], until=350)
    with sidecar.listening() as address, visiting(browser, f"http://{address}/", 375) as page:
        keep(page, "markup")
        stays_text(page, marked[0])
        page.get_by_role("button", name="Right").click()
        expect(page.locator(".feedback output")).to_contain_text(f"{marked[0]} (")
        expect(page.locator(".feedback output")).to_contain_text("lost at the next restart")
        stays_text(page, marked[0])
        assert page.goto(f"http://{address}/?incident=<img src=x>").status == 404
        expect(page.locator("h1")).to_have_text("No such incident")


def test_the_report_is_one_file_with_the_same_in_it(browser, marked, tmp_path):
    report = tmp_path / "report.html"
    run("replay", record(tmp_path / "recording", marked[1]), "--report", report)
    with visiting(browser, report.as_uri()) as page:
        stays_text(page, marked[0])
        expect(page.locator(".meta")).to_contain_text("Ended after")
        assert min(canvas.evaluate(_RED_PIXELS) for canvas in page.locator(".chart canvas").all()) > 100
        expect(page.locator(".feedback")).to_have_count(0)


def test_a_report_of_real_incidents(browser, data, tmp_path):
    report = tmp_path / "report.html"
    incidents = lines("replay", data / "otlp/trainticket", "--report", report)
    with visiting(browser, report.as_uri(), 375) as page:
        keep(page, "real")
        assert fits(page)
        expect(page.locator("dd code.suspect")).to_have_text([each["causes"][0]["instance"] for each in incidents])
        for label in read_labels(data / "otlp/trainticket-labels.csv"):
            expect(
                page.locator("article", has=page.locator("dd code.suspect", has_text=label.instance))
                .locator("canvas")
                .first
            ).to_be_visible()
