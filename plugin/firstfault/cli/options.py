"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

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
