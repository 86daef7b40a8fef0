"""The commands. Each imports its own machinery, so that --help answers at once."""

import gc
import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from firstfault.cli.options import (
    Config,
    Device,
    From,
    Jaeger,
    Json,
    Metrics,
    ModelFolder,
    OptionalRecording,
    Prometheus,
    Recording,
    Selector,
    Services,
    Tick,
    To,
    Web,
)
from firstfault.errors import InputError

if TYPE_CHECKING:
    from firstfault.settings import Settings

app = typer.Typer(
    help="Names the instance that broke first, from OpenTelemetry traces, logs and metrics.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _settings(config: Path | None, **flags: object) -> "Settings":
    from firstfault.cli.config import load

    return load(config, os.environ, flags)


def _backends(*flags: object) -> dict[str, object]:
    keys = ("prometheus_url", "jaeger_url", "prometheus_selector", "prometheus_metrics", "jaeger_services")
    return {key: flag for key, flag in zip(keys, flags, strict=True) if flag}


@app.command()
def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Keep the page up afterwards.")] = False,
    web: Web = None,
    json: Json = False,
) -> None:
    """Run a built-in incident through the real pipeline, and print the verdict."""
    from firstfault.cli import serving

    serving.demo(_settings(None, web=web), serve, json)


@app.command()
def serve(
    grpc: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="OTLP/gRPC; 127.0.0.1:4317 unless set.")] = None,
    http: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="OTLP/HTTP; 127.0.0.1:4318 unless set.")] = None,
    web: Web = None,
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep baselines and incidents here across restarts.")
    ] = None,
    role: Annotated[str | None, typer.Option(metavar="worker|scorer", help="Its part in scale-out.")] = None,
    scorer_url: Annotated[str | None, typer.Option(metavar="URL", help="Where a worker reports.")] = None,
    config: Config = None,
    models: ModelFolder = None,
    tick: Tick = None,
    device: Device = None,
    prometheus: Prometheus = None,
    jaeger: Jaeger = None,
    selector: Selector = None,
    metric: Metrics = None,
    service: Services = None,
) -> None:
    """Take OTLP, and report incidents as they happen. A first start can learn from Prometheus and Jaeger."""
    from firstfault.cli import serving

    addresses = {"grpc": grpc, "http": http, "web": web, "role": role, "scorer_url": scorer_url}
    backends = _backends(prometheus, jaeger, selector, metric, service)
    settings = _settings(config, **addresses, **backends, state_dir=state_dir, models=models, tick=tick, device=device)
    (serving.work if settings.role == "worker" else serving.serve)(settings)


@app.command()
def record(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write. Give it again to resume.")],
    config: Config = None,
    prometheus: Prometheus = None,
    jaeger: Jaeger = None,
    start: From = None,
    end: To = None,
    selector: Selector = None,
    metric: Metrics = None,
    service: Services = None,
) -> None:
    """Write a recording from the metrics in Prometheus and the traces in Jaeger."""
    from firstfault.cli import fetching

    backends = _backends(prometheus, jaeger, selector, metric, service)
    raise typer.Exit(0 if fetching.record(out, start, end, _settings(config, **backends)) else 1)


@app.command()
def replay(
    paths: OptionalRecording = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write them as one HTML file.")] = None,
    json: Json = False,
    config: Config = None,
    models: ModelFolder = None,
    tick: Tick = None,
    device: Device = None,
    prometheus: Prometheus = None,
    jaeger: Jaeger = None,
    start: From = None,
    end: To = None,
    selector: Selector = None,
    metric: Metrics = None,
    service: Services = None,
) -> None:
    """Print the incidents in a recording, or in what Prometheus and Jaeger hold."""
    from firstfault.cli import fetching, reading

    backends = _backends(prometheus, jaeger, selector, metric, service)
    settings = _settings(config, **backends, models=models, tick=tick, device=device)
    reading.replay(fetching.Inputs(paths or [], backends.keys(), start, end), settings, json, report)


@app.command()
def diagnose(
    at: Annotated[list[str], typer.Option(metavar="TIME", help="When trouble began, give or take 90 s. Repeatable.")],
    paths: OptionalRecording = None,
    window: Annotated[str, typer.Option(metavar="DURATION", help="How much data after each TIME to use.")] = "3m",
    json: Json = False,
    config: Config = None,
    models: ModelFolder = None,
    tick: Tick = None,
    device: Device = None,
    prometheus: Prometheus = None,
    jaeger: Jaeger = None,
    start: From = None,
    end: To = None,
    selector: Selector = None,
    metric: Metrics = None,
    service: Services = None,
) -> None:
    """Name the cause of trouble that began at about a given time."""
    from firstfault.cli import fetching, reading

    backends = _backends(prometheus, jaeger, selector, metric, service)
    settings = _settings(config, **backends, models=models, tick=tick, device=device)
    reading.diagnose(fetching.Inputs(paths or [], backends.keys(), start, end), at, window, settings, json)


@app.command()
def doctor(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH]...", help="A recording.")] = None,
    url: Annotated[
        str | None, typer.Option(help="The web port of a running sidecar, such as http://127.0.0.1:9464.")
    ] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Show what firstfault can and cannot see, and the fix for each hole."""
    from firstfault.cli import client, reading

    if bool(paths) == bool(url):
        raise InputError("give either a recording or --url")
    if url:
        client.doctor(_settings(config), url, json)
    else:
        reading.doctor(paths or [], _settings(config), json)


@app.command()
def evaluate(
    paths: Recording,
    labels: Annotated[Path, typer.Option(metavar="FILE", help="A CSV of start,end,service,instance,kind.")],
    json: Json = False,
    config: Config = None,
    models: ModelFolder = None,
    tick: Tick = None,
    device: Device = None,
) -> None:
    """Measure accuracy against known incidents."""
    from firstfault.cli import reading

    reading.evaluate(paths, labels, _settings(config, models=models, tick=tick, device=device), json)


@app.command()
def train(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH]...", help="A recording.")] = None,
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Learn from the summaries and feedback that `serve` keeps here.")
    ] = None,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV of every fault in the data.")] = None,
    size: Annotated[Literal["small", "paper"] | None, typer.Option(help="Another size starts from nothing.")] = None,
    steps: Annotated[int, typer.Option(min=20, help="Optimizer steps for each model.")] = 500,
    systems: Annotated[int, typer.Option(min=2, help="Simulated systems to rehearse, against forgetting.")] = 24,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="The same seed gives the same models.")] = 0,
    config: Config = None,
    models: Annotated[Path | None, typer.Option(metavar="DIR", help="The models to start from.")] = None,
    tick: Tick = None,
) -> None:
    """Adapt the models to your system, from a recording or from what `serve` has kept."""
    from firstfault.cli import training

    if paths and state_dir:
        raise InputError("give either a recording or --state-dir")
    settings = _settings(config, state_dir=state_dir, models=models, tick=tick)
    training.train(paths or [], labels, settings, out, size or "", steps, systems, seed)


@app.command()
def feedback(
    incident: Annotated[str, typer.Argument(metavar="INCIDENT", help="Its id.")],
    right: Annotated[bool, typer.Option("--right", help="The verdict is right.")] = False,
    wrong: Annotated[str | None, typer.Option(metavar="NAME", help="It was this instance or service.")] = None,
    not_an_incident: Annotated[bool, typer.Option("--not-an-incident", help="Nothing was wrong.")] = False,
    kind: Annotated[str, typer.Option(help="The true kind of fault, such as cpu.")] = "",
    url: Annotated[str | None, typer.Option(help="The sidecar's web port; that of the settings unless set.")] = None,
    json: Json = False,
    config: Config = None,
) -> None:
    """Tell a running sidecar whether a verdict was right."""
    from firstfault.cli import client
    from firstfault.incidents.feedback import Remark

    if right + (wrong is not None) + not_an_incident != 1:
        raise InputError("give one of --right, --wrong NAME and --not-an-incident")
    remark = Remark("right" if right else "not_an_incident" if not_an_incident else "wrong", wrong or "", kind)
    client.feedback(_settings(config), url, incident, remark, json)


@app.command()
def send_test(json: Json = False, config: Config = None) -> None:
    """Send an incident that is marked as a test to every destination in the settings."""
    from firstfault.cli import send_test as test

    raise typer.Exit(0 if test.send(_settings(config), json) else 1)


def main() -> None:
    # The matrices are small, and a pool of BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # A second allocator would keep a reserve of its own.
    gc.set_threshold(20_000)  # Looking for cycles after every 700 new objects takes a third of a large tick.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except InputError as error:
        print(f"firstfault: {error}", file=sys.stderr)
        sys.exit(2)
