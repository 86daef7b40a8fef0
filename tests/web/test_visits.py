"""The page as people use it: in Chromium, behind nginx under a path, on a phone and on a desktop."""

import re
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from browsing import REFRESH, fits, keep, visiting
from firstfault.base.time import format_time
from firstfault.incidents.engine import Update
from firstfault.simulation.emit import emit
from firstfault.simulation.system import Call, Operation, Say, System
from firstfault.simulation.world import Effect
from running import COMMAND, free_addresses, lines, program, run, started
from stories import Sidecar, broken, crowd, quiet_world, trio
from telemetry import at, record

WIDTHS = pytest.mark.parametrize("width", [375, 1280], ids=["phone", "desktop"])
_NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {{}}
http {{
    access_log off; client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen {front}; location /tools/ff/ {{ proxy_pass http://{back}/; }} }}
}}"""


@pytest.fixture
def proxy(tmp_path):
    """The page's public address, and a function that serves a sidecar there."""
    front, back = free_addresses(2)
    (config := tmp_path / "nginx.conf").write_text(_NGINX.format(front=front, back=back))
    with started([program("nginx", "/usr/sbin/nginx"), "-e", "stderr", "-p", tmp_path, "-c", config], front):
        yield f"http://{front}/tools/ff/", lambda sidecar: sidecar.listening(port=int(back.partition(":")[2]))


@pytest.fixture
def visit(browser, proxy):
    @contextmanager
    def visit(sidecar, width=1280, query="", scheme="light"):
        with proxy[1](sidecar), visiting(browser, proxy[0] + query, width, scheme) as page:
            yield page

    return visit


def refreshed(page, sidecar):
    page.clock.run_for(REFRESH)
    expect(page.locator(".ages")).to_contain_text(format_time(sidecar.live.status.frame.graph.end, "%H:%M:%S"))


@pytest.fixture(scope="module")
def two_faults():
    """In two parts of one system, from 240 s and from 400 s on. The names are long, and begin alike."""
    names = [f"acme-commerce-platform-production-{each}" for each in ("storefront", "basket", "tax", "portal", "index")]
    tax, index = Operation(names[2], "/rate", 0.02, steps=[Say("rated")]), Operation(names[4], "/find", 0.02)
    basket = Operation(names[1], "/sum", 0.01, steps=[Call(tax)])
    entries = [
        Operation(names[0], "/buy", 0.01, steps=[Call(basket)]),
        Operation(names[3], "/", 0.01, steps=[Call(index)]),
    ]
    world = quiet_world(System(dict.fromkeys(names, 2), [(each, 5) for each in entries], nodes=1), 700)
    world.running(names[2], 0)[0].effects[Effect.THROW, 240:500] += 0.8
    world.running(names[4], 0)[0].effects[Effect.STALL, 400:500] += 1
    return names, emit(world, 10)


@WIDTHS
def test_the_first_run_says_where_to_send_and_then_shows_the_services(visit, fault, width):
    sidecar = Sidecar(http="0.0.0.0:14318", allow_anonymous=True)
    with visit(sidecar, width) as page:
        keep(page, f"first-{width}")
        expect(page.locator("#connect")).to_contain_text("127.0.0.1:4317")
        expect(page.locator("pre").first).to_have_text(
            "exporters: otlp_http/firstfault: endpoint: http://127.0.0.1:14318"
        )
        assert fits(page)
        sidecar.play(fault[1], until=230)
        refreshed(page, sidecar)
        keep(page, f"system-{width}")
        expect(page.locator("#connect")).to_have_count(0)
        expect(page.locator("#services tbody tr")).to_have_count(3)
        payment = page.locator("#services tr", has_text="payment")
        rate, usual = map(float, re.findall(r"([\d.]+)/s", payment.inner_text()))
        assert (rate, usual) == pytest.approx((10, 10), rel=0.15)
        expect(payment).to_contain_text(
            re.compile(r"3 instances.*0%.*3\d ms.*traces \d+ s ago.*logs.*metrics", re.DOTALL)
        )
        expect(page.locator(".map rect")).to_have_count(3)
        expect(page.locator("#advice")).to_contain_text("web")
        assert fits(page)


@WIDTHS
def test_the_reader_keeps_the_incident_the_scroll_the_focus_and_the_typing(visit, proxy, two_faults, width):
    (names, exports), sidecar = two_faults, Sidecar(public_url=proxy[0])
    (first,) = sidecar.play(exports, until=300).incidents
    with visit(sidecar, width) as page:
        assert page.url == f"{proxy[0]}?incident={first.id}"
        page.get_by_role("button", name="Wrong").click()
        page.keyboard.type("dn")
        impact, top = page.locator("dd p").first, page.evaluate("scrollBy(0, 90), scrollY")
        before = impact.inner_text()
        sidecar.play(exports, 300, 340)
        refreshed(page, sidecar)
        expect(impact).not_to_have_text(before)
        page.keyboard.type("s")
        expect(page.get_by_label("It was")).to_have_value("dns")
        assert page.evaluate("scrollY") == pytest.approx(top, abs=30)

        impact.select_text()
        before = impact.inner_text()
        assert len(sidecar.play(exports, 340, 470).open) == 2
        refreshed(page, sidecar)
        keep(page, f"reading-{width}")
        assert page.evaluate("getSelection().toString()").strip() == before
        expect(page.locator("#held")).to_be_visible()
        expect(page.locator("h1")).to_contain_text(names[2])
        expect(page.locator("#newer")).to_contain_text(f"{names[3]} slow")
        page.context.grant_permissions(["clipboard-read"])
        page.get_by_role("button", name="Copy link").click()
        assert page.evaluate("navigator.clipboard.readText()") == page.url

        expect(page.locator(".map text:first-of-type")).to_have_text(["…tax", "…basket", "…storefront"])
        assert page.locator(".map").evaluate("map => map.scrollWidth <= map.clientWidth")
        assert fits(page)


def test_the_whole_path_is_on_a_phones_screen(visit):
    sidecar = Sidecar()
    sidecar.play(crowd()[1])
    with visit(sidecar, 375) as page:
        page.locator(".map").scroll_into_view_if_needed()
        expect(boxes := page.locator(".map :is(.suspect, .path) rect")).to_have_count(3)
        for box in boxes.all():
            expect(box).to_be_in_viewport(ratio=0.99)


@WIDTHS
def test_a_correction_is_kept_leads_the_verdict_and_can_name_something_outside(browser, proxy, fault, width):
    sidecar = Sidecar(public_url=proxy[0])
    sidecar.play(fault[1], until=330)
    with ExitStack() as serving:
        serving.enter_context(proxy[1](sidecar))
        with visiting(browser, proxy[0], width) as page:
            wrong, said = page.get_by_role("button", name="Wrong"), page.locator(".feedback output")
            for typed, heading in (("Checkout", "checkout"), ("dns", "dns")):
                wrong.click()
                page.get_by_label("It was").fill(typed)
                page.get_by_label("Kind").select_option("network")
                page.get_by_role("button", name="Save").click()
                expect(page.locator("h1")).to_have_text(f"Cause: {heading}, network")
            expect(said).to_contain_text("which firstfault does not see")
            expect(page.locator("nav .row")).to_contain_text(re.compile(r"web\s+Cause: dns, network \(corrected\)"))
            page.reload()
            wrong.click()
            keep(page, f"corrected-{width}")
            expect(page.get_by_label("Kind")).to_have_value("network")
            page.get_by_label("It was").fill("never mind")
            page.get_by_role("button", name="Cancel").click()
            expect(page.get_by_label("It was")).to_be_hidden()
            wrong.click()
            expect(page.get_by_label("It was")).to_have_value("dns")
            serving.close()
            page.get_by_role("button", name="Save").click()
            expect(said).to_have_text("Not saved: firstfault did not answer (HTTP 502); try again")


@WIDTHS
def test_the_history_is_paged_and_searched(visit, fault, width):
    sidecar = Sidecar()
    (verdict,) = sidecar.play(fault[1]).incidents
    for number in range(120):
        start, end = (format_time(at(3600 * (number - 120) + more)) for more in (0, 300))
        older = replace(verdict, id=f"n{number}", started_at=start, detected_at=start, ended_at=end)
        path, severity = ["payment", "till" if number % 10 else "kiosk"], "warning" if number % 20 else "critical"
        sidecar.live.history.note([Update(replace(older, path=path, severity=severity), "")], {})
    with visit(sidecar, width) as page:
        page.get_by_role("link", name="Search all 121").click()
        rows = page.locator("#history tbody tr")
        for count in (50, 50):
            expect(rows).to_have_count(count)
            page.get_by_role("link", name="Older").click()
        expect(rows).to_have_count(21)
        page.get_by_label("Service").fill("KIOSK")
        page.clock.run_for(REFRESH)
        page.get_by_label("Severity").select_option("critical")
        page.get_by_label("From").fill(format_time(at(-3600 * 61), "%Y-%m-%dT%H:%M"))
        page.get_by_role("button", name="Search").click()
        expect(rows).to_have_count(3)
        keep(page, f"history-{width}")
        expect(rows.first).to_contain_text(re.compile(r"kiosk\s+payment, \w+.*critical\s+5 min", re.DOTALL))
        assert fits(page)
        rows.first.get_by_role("link").click()
        expect(page).to_have_url(re.compile(r"/tools/ff/\?incident=n100$"))


@WIDTHS
def test_signing_in_leads_to_the_incident_and_a_changed_token_is_named(browser, proxy, fault, width):
    old, new = (Sidecar(token=token, public_url=proxy[0]) for token in ("first", "second"))
    (verdict,) = old.play(fault[1], until=330).incidents
    with ExitStack() as serving:
        serving.enter_context(proxy[1](old))
        with visiting(browser, url := f"{proxy[0]}?incident={verdict.id}", width) as page:
            page.get_by_label("Token").fill("guess")
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_role("alert")).to_have_text("That is not the token.")
            keep(page, f"sign-in-{width}")
            page.get_by_label("Token").fill(" first ")
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator("h1")).to_contain_text("Likely cause: payment")
            assert (page.url, page.context.cookies()[0]["path"]) == (url, "/tools/ff")
            serving.close()
            serving.enter_context(proxy[1](new))
            page.clock.run_for(REFRESH)
            expect(page.get_by_role("alert")).to_contain_text("no longer signed in")
            page.get_by_role("link", name="Sign in").click()
            expect(page.get_by_role("alert")).to_contain_text("The token has changed")
            page.get_by_label("Token").fill("second")
            page.get_by_role("button", name="Sign in").click()
            page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_label("Token")).to_be_visible()
            assert page.context.cookies() == []


def printed(page, file):
    """The text of the PDF, none of which may run past the margin."""
    page.pdf(path=file, format="A4")
    words = subprocess.run(
        [program("pdftotext"), "-bbox", file, "-"], capture_output=True, text=True, check=True
    ).stdout
    assert max(map(float, re.findall(r'xMax="([\d.]+)"', words))) < 595 - 36
    return " ".join(re.findall(r">([^<>]+)</word>", words))


@WIDTHS
def test_one_incident_is_printed_whole_with_its_trace_ids(visit, fault, tmp_path, width):
    sidecar = Sidecar(trace_url="https://traces.example/{trace_id}")
    (verdict,) = sidecar.play(fault[1]).incidents
    with visit(sidecar, width, f"?incident={verdict.id}", "dark") as page:
        text = printed(page, tmp_path / "incident.pdf")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 688, "height": 900})
        keep(page, f"printed-{width}")
        edges = page.locator("canvas, .map svg, table").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect().right)"
        )
        assert len(edges) >= 6
        assert max(edges) <= 688
    for expected in (verdict.id, *(trace for trace, _ in verdict.examples), "affected", "Usual", "New log lines"):
        assert expected in text
    assert "Latest incidents" not in text


def test_a_report_lists_its_incidents_first_on_a_phone_and_prints_one(browser, two_faults, tmp_path):
    report = tmp_path / "report.html"
    first, second = lines("replay", record(tmp_path / "recording", two_faults[1]), "--report", report)
    with visiting(browser, report.as_uri(), 375) as page:
        expect(page.locator("nav a").last).to_be_in_viewport()
        page.locator("nav a").last.click()
        text = printed(page, tmp_path / "report.pdf")
    assert (first["id"] in text, second["id"] in text) == (False, True)


def test_a_report_says_when_its_recording_is_too_short(browser, tmp_path):
    run("replay", record(tmp_path / "recording", emit(trio(seconds=40))), "--report", report := tmp_path / "r.html")
    with visiting(browser, report.as_uri()) as page:
        expect(page.locator("main")).to_contain_text(re.compile("too short to be sure.*It covers [45]0 s", re.DOTALL))


def test_the_page_claims_no_path_and_no_logs_where_there_are_none(visit):
    sidecar = Sidecar()
    sidecar.play((each for each in broken(trio(), "web")[1] if each.signal != "logs"), until=330)
    with visit(sidecar) as page:
        expect(page.locator("article")).to_contain_text("No logs arrive from the suspect")
        expect(page.locator(".map rect")).to_have_count(3)
        expect(page.locator("article")).not_to_contain_text("in red")


def test_the_demo_says_that_it_is_one(browser):
    (address,) = free_addresses(1)
    with (
        started([COMMAND, "demo", "--serve"], address, FIRSTFAULT_WEB=address),
        visiting(browser, f"http://{address}/") as page,
    ):
        expect(page.locator(".demo")).to_contain_text("This is a demo")
        expect(page).to_have_title("Demo · firstfault")
