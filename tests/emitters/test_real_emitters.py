"""Real exporters and hostmetrics, through a real Collector."""

import json
import socket
import time

import pytest
from gathering import ask_redis, recorded

from running import lines

HEALTHY_SECONDS, FAULTY_SECONDS = 16, 12
LEAK = 300 << 20
SETTINGS = {"tick": "2s"}
QUIET_MACHINE = [{"name": ["node_*", "system.*"], "evidence": "none"}]
"""Whatever else runs on the machine is a real fault of its node."""


@pytest.fixture(scope="module")
def gathered(tmp_path_factory):
    """A recording in which Redis is given a large value."""
    folder = tmp_path_factory.mktemp("emitters")
    with recorded(folder, folder / "metrics.pb") as servers:
        time.sleep(HEALTHY_SECONDS)
        assert ask_redis(servers.redis, "SETRANGE", "leak", str(LEAK), "x") == f":{LEAK + 1}\r\n".encode()
        time.sleep(FAULTY_SECONDS)
    return folder / "metrics.pb"


@pytest.fixture(scope="module")
def report(gathered):
    return lines("doctor", gathered)[0]


def test_the_instances_are_the_machine_and_the_servers_and_no_exporter_or_process(report):
    assert {each["instance"]: each["role"] for each in report["instances"]} == {
        socket.gethostname(): "node",
        "unknown host": "node",  # hostmetrics names no host by itself.
        "postgresql": "dependency",
        "redis": "dependency",
    }
    assert not any(report["dropped"].values())
    assert "'unknown host'" in report["advice"][0]["text"]


def test_every_meaning_comes_from_a_table(report):
    assert [each["name"] for each in report["metrics"] if each["known"] in ("guessed", "unknown")] == []
    expected = {
        "node_cpu_seconds_total": ["cpu", "disk"],
        "node_memory_AnonPages_bytes": ["memory"],
        "node_memory_Cached_bytes": [],
        "system.cpu.time": ["cpu", "disk"],
        "system.memory.usage": ["memory"],
        "pg_stat_database_numbackends": ["tasks"],
        "pg_stat_database_xact_commit": ["traffic"],
        "pg_settings_work_mem_bytes": [],
        "redis_cpu_user_seconds_total": ["cpu"],
        "redis_memory_used_bytes": ["memory"],
    }
    assert {each["name"]: each["evidence"] for each in report["metrics"] if each["name"] in expected} == expected


def test_the_server_whose_memory_grew_is_named(gathered, tmp_path):
    (settings := tmp_path / "settings.yaml").write_text(json.dumps(SETTINGS | {"metrics": QUIET_MACHINE}))
    (verdict,) = lines("replay", gathered, "--config", settings)
    assert verdict["causes"][0]["instance"] == "redis"
    assert any(each["text"].startswith("redis_memory_used") for each in verdict["causes"][0]["evidence"])
