"""A verdict says which requests are hurt, and which feature flag changed, only when something stands out."""

import random

import pytest

from firstfault.conventions.traits import sorts
from firstfault.incidents.engine import Engine
from firstfault.incidents.groups import Groups
from firstfault.offline.analysis import analyse
from firstfault.settings import Settings
from firstfault.simulation import scenarios
from firstfault.simulation.emit import Export
from telemetry import at, pairs, span, traces

ONSET, TENANTS = 200, ["ash", "fir", "oak", "yew", "lime"]


def requests(is_bad, slow=False, variant=lambda now: "off", seed=0, seconds=300):
    rng = random.Random(seed)
    for now in range(5, seconds, 10):
        spans = []
        for number in range(50):
            tenant = rng.choice(TENANTS)
            about = {"shop.tenant_id": tenant, "plan": rng.choice(["free", "paid"]), "user.name": f"{tenant}-ann"}
            bad = now > ONSET and is_bad(tenant, rng)
            flag = [
                {"attributes": pairs({"feature_flag.key": "new-cart", "feature_flag.result.variant": variant(now)})}
            ]
            took = rng.lognormvariate(-4, 0.3) + bad * slow
            spans.append(
                span(100 * now + number, now - took, now, error=bad and not slow, attributes=about, events=flag)
            )
        yield Export(now, *traces("cart", *spans))


def verdict(exports, models):
    (incident,) = analyse(scenarios.summaries(exports), Engine(Settings(), models)).incidents
    return incident


def test_the_tenant_whose_requests_fail_is_named_and_its_users_are_not(models):
    found = verdict(requests(lambda tenant, _: tenant == "oak"), models)
    (line,) = found.who
    assert line.startswith("100% of the failures have shop.tenant_id=oak, which is ")
    assert (found.changed, "ann" in str(found)) == ("", False)


def test_the_tenant_whose_requests_are_slow_is_named(models):
    (line,) = verdict(requests(lambda tenant, _: tenant == "fir", slow=True), models).who
    assert "have shop.tenant_id=fir typically take 1 s" in line


@pytest.mark.parametrize(
    ("flips", "changed"), [(ONSET, "03:03:20 the flag new-cart changed from off to on"), (280, "")]
)
def test_a_flag_is_named_only_if_it_changed_before_the_trouble(flips, changed, models):
    exports = requests(lambda _, rng: rng.random() < 0.5, variant=lambda now: "on" if now > flips else "off")
    assert verdict(exports, models).changed == changed


def test_attributes_that_have_nothing_to_do_with_a_fault_are_not_named():
    named = 0
    for seed in range(50):
        groups = Groups(48, 10 * 10**9)
        exports = requests(lambda _, rng: rng.random() < 0.2, slow=seed % 2, seed=seed)
        for summary in scenarios.summaries(each for each in exports if each.second > ONSET):
            groups.add(summary)
        workloads = {each.workload for each in summary.instances.values()}
        named += len(groups.hurt(workloads, at(ONSET)))
    assert named == 0


def test_only_keys_that_name_a_group_are_read():
    read = [b"tenant.id", b"app.plan", b"client.version", b"cloud.availability_zone", b"Org_Name"]
    unread = [
        b"user.id",
        b"enduser.id",
        b"http.request.header.x-tenant",
        b"session.region",
        b"network.protocol.version",
    ]
    assert [key for key in read + unread if sorts(key)] == read
