"""Settings and labels, as people write them."""

import pytest

from firstfault.base.time import parse_time
from firstfault.cli.config import load
from firstfault.errors import InputError
from firstfault.incidents.labels import Label, read_labels

START = 1_767_236_400 * 10**9
LABEL = Label(START, START + 60 * 10**9, "cart", "cart-1", "cpu")
ROW = "2026-01-01T03:00:00Z,2026-01-01T03:01:00Z,cart,cart-1,cpu"


def settings(tmp_path, text, environment=None, **flags):
    (tmp_path / "firstfault.yaml").write_bytes(text.encode())
    return load(tmp_path / "firstfault.yaml", environment or {}, flags)


def test_flags_win_over_the_environment_which_wins_over_the_file(tmp_path):
    environment = {"FIRSTFAULT_TICK": "3s", "FIRSTFAULT_LATENESS": "1m30s", "FIRSTFAULT_PORT": "tcp://10.0.0.1:4317"}
    found = settings(tmp_path, "\ufefftick: 2s\r\nlateness: 5\r\nretention: 2d\r\n", environment, tick="4s", web=None)
    assert (found.tick, found.lateness, found.retention, found.web) == (4, 90, 172800, "127.0.0.1:9464")


@pytest.mark.parametrize(("text", "message"), [
    ("latenes: 5s", "latenes in .*unknown setting; did you mean lateness"),
    ("tick: soon", "tick in .*'soon' is not a duration"),
    ("tick: 0s", "tick in .*greater than or equal to 1"),
    ("memory_limit: lots", "'lots' is not a size"),
    ("memory_limit: 2048", "'2048' is too little"),
    ("grpc: 4317", "grpc in .*is not HOST:PORT"),
    ("device: tpu", "'auto', 'cpu' or 'cuda'"),
    ("tick: 5s\ntick: 6s", "tick is set twice"),
    ("tick=5s", "key: value"),
    ("tick: [", "line 1"),
    ("mutes: [{servise: cart}]", "mutes in .*entry 1, servise: unknown setting; did you mean service"),
    ("mutes: [cart]", "entry 1: write it like"),
    ("mutes: [{reason: later}]", "it would mute everything for good"),
    ("mutes: [{service: , days: sat}]", "service has no value"),
    ("mutes: [{log: a, metric: b}]", "only one of"),
    ("mutes: [{end: 2026-03-01 03:00:00}]", "end: .*has no time zone"),
    ("mutes: [{end: 01/03/2026}]", "end: .*is not an RFC 3339 time"),
    ("mutes: [{end: 2026-02-30T03:00:00Z}]", "day is out of range|must be in range"),
    ("mutes: [{start: 2026-03-02T03:00:00Z, end: 2026-03-01T03:00:00Z}]", "it ends before it starts"),
    ("mutes: [{hours: 2:00}]", "hours: write the hours like"),
    ("mutes: [{days: [sa]}]", "'sa' is not a day"),
    ("mutes: [{days: sat, timezone: Berlin}]", "timezone: invalid timezone"),
    ("slack_url: hooks.example/secret", "slack_url in [^:]*: it is not a URL(?!.*secret)"),
    ("grafana_token: Bearer abc", "leave out 'Bearer'"),
    ("trace_url: https://t.example/{id}", "{id} is not one of {trace_id}"),
    ("runbooks: {cart: 'javascript:alert()'}", "cart: it is not a URL"),
    ("alertmanager_labels: {k8s.cluster: a}", "k8s.cluster: a label's name"),
])  # fmt: skip
def test_bad_settings_name_their_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        settings(tmp_path, text)


@pytest.mark.parametrize("text", ["1GiB", "1Gi", "1024 MiB", "1073741824", "1073.741824mb"])
def test_sizes(tmp_path, text):
    assert settings(tmp_path, f"memory_limit: {text}").memory_limit == 2**30


def labels(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    return read_labels(tmp_path / "labels.csv")


@pytest.mark.parametrize("text", [
    f"start,end,service,instance,kind\n{ROW}",
    f"\ufeffStart, End, Service, Instance, Kind\r\n\r\n{ROW.replace(',', ' , ')}\r\n,,,,\r\n",
    f"Incidents of January\n\nstart;end;service;instance;kind\n{ROW.replace(',', ';')}\n",
    'kind,note,instance,service,end,start\ncpu,"a, b",cart-1,cart,2026-01-01 04:01:00+01:00,2026-01-01 03:00:00 UTC',
])  # fmt: skip
def test_labels_as_people_save_them(tmp_path, text):
    assert labels(tmp_path, text) == [LABEL]


@pytest.mark.parametrize(("text", "message"), [
    (ROW, "needs a header"),
    ("start,end,service\n01/02/2026 03:00,x,cart", "line 2: '01/02/2026 03:00' is not an RFC 3339 time"),
    ("start,end,service\n2026-01-01T03:00:00,x,cart", "line 2: .*has no time zone"),
    ("start,end,service\n2026-01-01T03:00:00Z,2026-01-01T02:00:00Z,cart", "line 2: it ends before it starts"),
])  # fmt: skip
def test_bad_labels_name_their_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        labels(tmp_path, text)


def test_times():
    assert parse_time("2026-01-01t03:00:00.25z") == START + 250_000_000
