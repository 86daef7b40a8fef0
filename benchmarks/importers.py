"""Turns the published Nezha and Sock Shop layouts into recordings with labels. It adds nothing that they lack."""

import csv
import json
import struct
import tarfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyzstd
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

NEZHA_NAMES = {
    "CpuUsage(m)": ("k8s.pod.cpu.usage", "{cpu}", 1e-3),
    "CpuUsageRate(%)": ("k8s.pod.cpu_limit_utilization", "1", 1e-2),
    "MemoryUsage(Mi)": ("k8s.pod.memory.working_set", "By", 2**20),
    "MemoryUsageRate(%)": ("k8s.pod.memory_limit_utilization", "1", 1e-2),
}
NEZHA_FAULT = timedelta(seconds=180)
NEZHA_WRONG_TIMESTAMPS = "2023-01-29"
NEZHA_UNSCORED = "2022-08-22 04:52:55"
SECOND = 10**9


def workload(pod):
    return pod.rsplit("-", 2)[0]


def describe(resource, pod, service):
    attributes = {"k8s.namespace.name": "default", "k8s.deployment.name": workload(pod), "k8s.pod.name": pod}
    for key, value in (attributes | ({"service.name": workload(pod)} if service else {})).items():
        resource.attributes.add(key=key).value.string_value = value


def rows(paths):
    """The distinct, well-formed rows of some CSV files."""
    csv.field_size_limit(1 << 24)
    seen = {}
    for path in sorted(paths):
        with path.open(newline="", errors="replace") as file:
            for row in csv.DictReader(file):
                if None not in row and None not in row.values():
                    seen[tuple(row.values())] = row
    return seen.values()


def write(path, records, request_type, fill):
    """Writes (time, pod, row) records as one request for each ten seconds."""
    ticks = defaultdict(lambda: defaultdict(list))
    for time, pod, row in records:
        ticks[time // (10 * SECOND)][pod].append((time, row))
    if not ticks:
        return
    with pyzstd.open(path, "wb") as file:
        for tick in sorted(ticks):
            request = request_type()
            for pod, items in ticks[tick].items():
                fill(request, pod, items)
            data = request.SerializeToString()
            file.write(struct.pack(">I", len(data)) + data)


def identifier(text):
    try:
        return bytes.fromhex(text)
    except ValueError:
        return b""


def fill_spans(request, pod, items):
    resource = request.resource_spans.add()
    describe(resource.resource, pod, service=True)
    spans = resource.scope_spans.add().spans
    for time, row in items:
        spans.add(
            trace_id=identifier(row["TraceID"]),
            span_id=identifier(row["SpanID"]),
            parent_span_id=identifier(row["ParentID"]),
            name=row["OperationName"],
            start_time_unix_nano=int(row["StartTimeUnixNano"]),
            end_time_unix_nano=time,
        )


def fill_logs(request, pod, items):
    resource = request.resource_logs.add()
    describe(resource.resource, pod, service=True)
    records = resource.scope_logs.add().log_records
    for time, row in items:
        record = records.add(
            time_unix_nano=time, trace_id=identifier(row["TraceID"]), span_id=identifier(row["SpanID"])
        )
        record.body.string_value = row["Log"]


def fill_gauges(request, pod, items):
    resource = request.resource_metrics.add()
    describe(resource.resource, pod, service=False)
    metrics = resource.scope_metrics.add().metrics
    for time, columns in items:
        for column, text in columns.items():
            name, unit, scale = NEZHA_NAMES.get(column, (column, "", 1))
            value = float(text or "nan") * scale
            metrics.add(name=name, unit=unit).gauge.data_points.add(time_unix_nano=time, as_double=value)


def write_labels(folder, faults):
    with (folder / "labels.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["start", "end", "service", "instance", "kind"])
        for start, length, pod, kind in sorted(faults):
            writer.writerow([start.isoformat(), (start + length).isoformat(), workload(pod), pod, kind])


def utc(text, layout="%Y-%m-%d %H:%M:%S"):
    return datetime.strptime(text, layout).replace(tzinfo=UTC)


def timed_logs(paths):
    for row in rows(paths):
        whole, _, fraction = row["Timestamp"].rstrip("Z").partition(".")
        try:
            time = int(utc(whole, "%Y-%m-%dT%H:%M:%S").timestamp()) * SECOND + int(fraction.ljust(9, "0"))
        except ValueError:
            continue
        yield time, row["PodName"], row


def nezha(source: Path, day: str, out: Path) -> None:
    """One day of the Nezha data set, with its fault-free minute."""
    out.mkdir(parents=True, exist_ok=True)
    spans = [(int(r["EndTimeUnixNano"]), r["PodName"], r) for r in rows(source.glob(f"*/{day}/trace/*.csv"))]
    write(out / "traces.pb.zst", spans, ExportTraceServiceRequest, fill_spans)
    write(out / "logs.pb.zst", timed_logs(source.glob(f"*/{day}/log/*.csv")), ExportLogsServiceRequest, fill_logs)
    points = [
        (int(row["TimeStamp"]) * SECOND, row["PodName"], dict(list(row.items())[3:]))
        for row in rows(source.glob(f"rca_data/{day}/metric/*_metric.csv"))
        if "PodName" in row
    ]
    write(out / "metrics.pb.zst", points, ExportMetricsServiceRequest, fill_gauges)
    faults = []
    for hour in json.loads((source / "rca_data" / day / f"{day}-fault_list.json").read_text()).values():
        for fault in hour:
            start = datetime.fromtimestamp(int(fault["inject_timestamp"]), UTC)
            if day == NEZHA_WRONG_TIMESTAMPS:
                start = utc(fault["inject_time"])
            if fault["inject_time"] != NEZHA_UNSCORED:
                faults.append((start, NEZHA_FAULT, fault["inject_pod"], fault["inject_type"]))
    write_labels(out, faults)


def sock_shop(source: Path, out: Path) -> None:
    """The quiet hours and the container faults of the Sock Shop data set, as one recording."""
    out.mkdir(parents=True, exist_ok=True)
    chaos = source / "new-version" / "test" / "container-chaos"
    points = []
    for path in [*source.glob("new-version/train/metric-pod-*.csv"), *chaos.glob("metric-pod-*.csv")]:
        for row in rows([path]):
            time = int(utc(row.pop("timestamp"), "%d/%m/%Y %H:%M:%S").timestamp()) * SECOND
            row.pop("_id", None)
            points.append((time, path.stem.removeprefix("metric-pod-"), row))
    write(out / "metrics.pb.zst", points, ExportMetricsServiceRequest, fill_gauges)
    faults = [
        (utc(row["timestamp"]), timedelta(minutes=int(row["duration"].rstrip("m"))), row["target"], row["fault-type"])
        for row in rows([chaos / "container-chaos-info.csv"])
    ]
    write_labels(out, faults)


def unpacked(name, data, work):
    work.mkdir(parents=True, exist_ok=True)
    folder = data / name if (data / name).is_dir() else work / name
    if not folder.is_dir():
        with pyzstd.open(data / f"{name}.tar.zst") as file, tarfile.open(fileobj=file, mode="r|") as archive:
            archive.extractall(work, filter="data")
    return folder


def recordings(data, work):
    """Imports each recording once, and returns their folders."""
    sources = {name: unpacked(name, data, work) for name in ("nezha", "sockshop")}
    days = sorted(path.name for path in (sources["nezha"] / "rca_data").iterdir() if path.is_dir())
    for day in days:
        if not (work / day / "labels.csv").exists():
            nezha(sources["nezha"], day, work / day)
    if not (work / "sock" / "labels.csv").exists():
        sock_shop(sources["sockshop"], work / "sock")
    return [work / name for name in ("sock", *days)]
