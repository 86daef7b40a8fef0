"""Names that several Deployments share."""

import pytest
from sending import entries, measured, pod, served


def test_a_helm_release_is_no_service():
    first, second = (pod(f"myshop-{name}-0", service_name="myshop") for name in ("cache", "db"))
    found = entries(measured(first, 1), measured(second, 11), measured(first, 21))
    assert [each.instance.service for each in found.values()] == ["myshop-cache", "myshop-db"]


def test_an_agents_name_for_the_tracks_of_one_service_stands():
    found = entries(*(measured(pod(f"reviews-{track}-0", service_name="reviews"), 1) for track in ("v1", "v2")))
    assert [each.instance.service for each in found.values()] == ["reviews", "reviews"]


@pytest.mark.parametrize(
    ("stable", "canary"), [("pay", "pay-canary"), ("pay-stable", "pay-canary"), ("pay-v1", "pay-v2")]
)
def test_a_canary_is_a_new_release_of_the_stable_workload(stable, canary):
    found = entries(
        *(served(pod(f"{stable}-0", service_name="pay", service_version="1"), time) for time in range(1, 200, 20)),
        served(pod(f"{canary}-0", service_name="pay", service_version="2"), 181),
    )
    assert [(each.instance.workload, each.replaces) for each in found.values()] == [
        (f"/shop/{stable}", ""),
        (f"/shop/{stable}", "1"),
    ]


def test_a_canary_without_spans_is_known_by_its_name():
    found = entries(measured(pod("pay-0"), 1), measured(pod("pay-canary-0"), 1))
    assert {(each.instance.service, each.instance.workload) for each in found.values()} == {("pay", "/shop/pay")}


@pytest.mark.parametrize(("other", "service"), [("pay-worker", "pay"), ("pay-v2", "payouts")])
def test_other_work_keeps_its_own_workload(other, service):
    found = entries(served(pod("pay-0", service_name="pay"), 1), served(pod(f"{other}-0", service_name=service), 1))
    assert [each.instance.workload for each in found.values()] == ["/shop/pay", f"/shop/{other}"]
