"""Signals that disagree about an instance's service or version."""

import pytest
from sending import POD, entries, measured, pod, served

SDK = {"service.name": "pay", "service.version": "0.1-SNAPSHOT"}
AGENT = {"service.name": "myshop", "service.version": "1.4.2"}


@pytest.mark.parametrize("agent", [AGENT, AGENT | {"service.name": "pay"}])
def test_spans_have_the_last_word_and_a_second_version_is_no_release(agent):
    (entry,) = entries(
        *(measured(POD | agent, time) for time in range(1, 200, 20)),
        *(served(POD | SDK, time) for time in range(31, 180, 20)),
    ).values()
    assert (entry.instance.service, entry.instance.version, entry.started) == ("pay", "0.1-SNAPSHOT", 0)


def test_a_sidecars_version_is_no_release():
    proxy = AGENT | {"k8s.container.name": "proxy", "service.version": "9"}
    (entry,) = entries(*(measured(POD | (AGENT, proxy)[n % 2], 10 * n + 1) for n in range(9))).values()
    assert (entry.instance.version, entry.started) == ("1.4.2", 0)


def test_a_source_that_changes_its_version_tells_of_a_release():
    (entry,) = entries(
        *(served(POD | {"service.name": "pay"}, time) for time in (1, 11, 21)),
        measured(POD | AGENT, 1),
        measured(POD | AGENT | {"service.version": "1.5.0"}, 21),
    ).values()
    assert (entry.instance.service, entry.instance.version, entry.replaces) == ("pay", "1.5.0", "1.4.2")


@pytest.mark.parametrize(("version", "replaces"), [("0.1-SNAPSHOT", ""), ("0.2", "0.1-SNAPSHOT")])
def test_a_new_pod_whose_metrics_come_first_is_compared_by_its_spans(version, replaces):
    new = pod("pay-7d9f8c6b5-zzzzz")
    found = entries(
        *(served(POD | SDK, time) for time in range(1, 200, 10)),
        measured(new | AGENT, 101),
        served(new | SDK | {"service.version": version}, 121),
    )
    assert found["pod:/shop/pay-7d9f8c6b5-zzzzz"].replaces == replaces


@pytest.mark.parametrize(("job", "service"), [("envoy-stats", "myshop-pay"), ("pay", "pay")])
def test_a_scrape_job_names_only_the_pods_that_are_named_after_it(job, service):
    (entry,) = entries(
        measured(pod("myshop-pay-0", service_name=job, service_instance_id="10.0.0.7:15090"), 1)
    ).values()
    assert entry.instance.service == service
