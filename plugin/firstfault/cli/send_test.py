"""Sends an incident that is plainly a test to every destination."""

import time

from msgspec import Struct
from msgspec.structs import replace

from firstfault.base.time import SECOND, format_time
from firstfault.cli.output import show
from firstfault.errors import InputError
from firstfault.incidents.explain import incident_id
from firstfault.incidents.news import event
from firstfault.incidents.verdict import Cause, Reason, Verdict
from firstfault.report.links import links
from firstfault.settings import Settings
from firstfault_exporters.destinations import destinations
from firstfault_exporters.notice import DeliveryError, Notice
from firstfault_exporters.otlp import send_test

LASTS = 120 * SECOND
"""Alertmanager tells nobody of an alert that ends within its group_wait, so the test's end is dated ahead."""


class Outcome(Struct):
    destination: str
    error: str | None

    def __str__(self) -> str:
        return f"{self.destination}: {f'failed, {self.error}' if self.error else 'sent'}"


def _verdict(now: int) -> Verdict:
    name, moment = "firstfault-test", format_time(now)
    cause = Cause(name, name, 1, "", [Reason("somebody ran firstfault send-test", moment)])
    summary = "TEST: this is a test of firstfault's notifications. Nothing is wrong."
    return Verdict(f"test-{incident_id(now, name)[:11]}", moment, moment, None, "unknown", summary, [cause], name)


def send(settings: Settings, json: bool) -> bool:
    """Whether every destination took it."""
    now, outcomes = time.time_ns(), []
    opened = _verdict(now)
    closed, found = replace(opened, ended_at=format_time(now + LASTS)), links(opened, settings, "")
    found.page = f"{settings.site}/"
    for destination in destinations(settings):
        try:
            for verdict in (opened, closed):
                destination.send(
                    Notice(what := event(verdict), f"{verdict.id}-{what}", verdict, found, now + LASTS, test=True)
                )
            outcomes.append(Outcome(destination.name, None))
        except DeliveryError as error:
            outcomes.append(Outcome(destination.name, str(error)))
    if settings.otlp_endpoint:
        outcomes.append(
            Outcome("otlp", None if send_test(settings, [opened, closed]) else "the endpoint did not take it")
        )
    if not outcomes:
        raise InputError(
            "no destination is set: give grafana_url, alertmanager_url, webhook_url, slack_url or otlp_endpoint"
        )
    for outcome in outcomes:
        show([outcome], json)
    return not any(outcome.error for outcome in outcomes)
