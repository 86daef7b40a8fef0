"""The destinations that the settings name. Without one, nothing is sent."""

from collections.abc import Iterator

from firstfault.incidents.verdict import CRITICAL
from firstfault.settings import Settings
from firstfault_exporters.alertmanager import Alertmanager
from firstfault_exporters.grafana import Grafana
from firstfault_exporters.notice import Destination
from firstfault_exporters.slack import Slack
from firstfault_exporters.webhook import Webhook


def destinations(settings: Settings) -> Iterator[Destination]:
    timeout = settings.send_timeout
    if settings.grafana_url:
        yield Grafana(settings.grafana_url, settings.grafana_token, timeout)
    for number, url in enumerate(settings.alertmanager_url, 1):
        yield Alertmanager("alertmanager" + f"-{number}" * (number > 1), url, settings.alertmanager_labels, timeout)
    if settings.webhook_url:
        yield Webhook(settings.webhook_url, settings.webhook_token, timeout)
    if settings.slack_url:
        yield Slack(settings.slack_url, timeout, settings.slack_severity == CRITICAL)
