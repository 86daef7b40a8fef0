"""Instance ids that change with each request."""

import random

from sending import entries, measured, served

from firstfault.base.limits import Limits
from firstfault.conventions.records import read
from firstfault.otlp.request import decode
from firstfault.serve.grpc_server import member
from firstfault.summary.summarizer import Summarizer
from firstfault.v1.incidents_pb2 import Member
from running import lines
from telemetry import at, write


def php(name, time):
    return served({"service.name": "php", "service.instance.id": name}, time)


def test_they_become_one_instance_and_an_id_that_lasts_stays_apart():
    found = entries(*(php(f"id-{time}", time) for time in range(1, 120)), *(php("cron", t) for t in range(1, 120, 10)))
    assert sorted(each.instance.name for each in found.values()) == ["cron", "php"]
    assert member(Member.ROLE_SUSPECT, found["////php/<*>"].instance).instance == "<*>"


def test_many_quiet_instances_are_not_taken_for_churn():
    rng = random.Random(0)
    found = entries(*(php(f"id-{rng.randrange(60)}", time / 2) for time in range(1, 1200)))
    assert len(found) == 60
    assert not any(each.instance.is_pool for each in found.values())


def test_they_stop_taking_the_room_of_instances():
    summarizer, dropped = Summarizer(10, Limits(instances=200)), []
    for end in range(10, 130, 10):
        requests = [decode(*php(f"id-{end}-{n}", end - 5)) for n in range(100)]
        summarizer.buffer.add(*read([decode(*served({"service.name": "web"}, end - 5)), *requests]))
        list(summarizer.close(at(end)))
        dropped.append(summarizer.counts.dropped["too_many_instances"])
    assert 0 < dropped[-4] == dropped[-1]


def test_doctor_warns_of_them_and_of_an_unknown_host(tmp_path):
    requests = [*(php(f"id-{time}", time) for time in range(1, 120)), measured({}, 1, "system.memory.usage")]
    (report,) = lines("doctor", write(tmp_path, requests))
    assert [each["instance"] for each in report["instances"]] == ["php", "unknown host"]
    for words in ("ids of php change with each request", "'unknown host'"):
        assert [each["paste"] for each in report["advice"] if words in each["text"]]
