"""The commands. Each imports its own machinery, so that --help answers at once."""

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from firstfault.errors import InputError

if TYPE_CHECKING:
    from firstfault.settings import Settings

app = typer.Typer(
    help="Names the instance that broke first, from OpenTelemetry traces, logs and metrics.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Recording = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Files or folders from the Collector's file exporter.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings.")]
ModelFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A model folder to use in place of the shipped one.")
]
Tick = Annotated[str | None, typer.Option(metavar="DURATION", help="The time that one summary covers, such as 10s.")]
Device = Annotated[str | None, typer.Option(help="auto, cpu or cuda.")]
Web = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="The page, the API and /metrics; 127.0.0.1:9464 unless set.")
]


def _settings(config: Path | None, **flags: object) -> "Settings":
    from firstfault.settings import load

    return load(config, os.environ, flags)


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
    config: Config = None,
    models: ModelFolder = None,
    tick: Tick = None,
    device: Device = None,
) -> None:
    """Take OTLP, and report incidents as they happen."""
    from firstfault.cli import serving

    serving.serve(
        _settings(config, grpc=grpc, http=http, web=web, state_dir=state_dir, models=models, tick=tick, device=device)
    )


@app.command()
def replay(
    paths: Recording,
    json: Json = False,
    config: Config = None,
    models: ModelFolder = None,
    tick: Tick = None,
    device: Device = None,
) -> None:
    """Print the incidents in a recording."""
    from firstfault.cli import reading

    reading.replay(paths, _settings(config, models=models, tick=tick, device=device), json)


@app.command()
def diagnose(
    paths: Recording,
    at: Annotated[
        list[str], typer.Option(metavar="TIME", help="When trouble began, give or take 90 s, in RFC 3339. Repeatable.")
    ],
    window: Annotated[str, typer.Option(metavar="DURATION", help="How much data after each TIME to use.")] = "3m",
    json: Json = False,
    config: Config = None,
    models: ModelFolder = None,
    tick: Tick = None,
    device: Device = None,
) -> None:
    """Name the cause of trouble that began at about a given time."""
    from firstfault.cli import reading

    reading.diagnose(paths, at, window, _settings(config, models=models, tick=tick, device=device), json)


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
    from firstfault.cli import reading

    if bool(paths) == bool(url):
        raise InputError("give either a recording or --url")
    reading.doctor(paths or [], url, _settings(config), json)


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


def main() -> None:
    # The matrices are small, and a pool of BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except InputError as error:
        print(f"firstfault: {error}", file=sys.stderr)
        sys.exit(2)
