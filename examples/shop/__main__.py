"""Start the example shop with the Collector and the firstfault sidecar, and take commands on standard input."""

import argparse
import contextlib
import signal
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from .console import Console
from .pipeline import COLLECTOR, Ports
from .process import ShopError
from .shop import Shop

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    arguments = _parse()
    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _interrupt)
    ports = {each.name: port for each in fields(Ports) if (port := getattr(arguments, each.name)) is not None}
    try:
        shop = Shop(
            arguments.record,
            sidecar=not arguments.no_sidecar,
            settings=_read_settings(arguments.config) if arguments.config else None,
            collector=arguments.collector,
            ports=Ports(**ports),
        )
        print("Starting the shop...", flush=True)
        with contextlib.suppress(KeyboardInterrupt), shop:
            _converse(shop)
    except (ShopError, OSError) as error:
        sys.exit(str(error))


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m examples.shop", description=__doc__)
    parser.add_argument("--record", type=Path, metavar="DIR", help="write the telemetry and the faults' labels here")
    parser.add_argument("--no-sidecar", action="store_true", help="leave out the sidecar and the processor")
    parser.add_argument("--config", type=Path, metavar="FILE", help="the sidecar's settings")
    parser.add_argument("--collector", type=Path, default=COLLECTOR, metavar="FILE", help="the Collector to run")
    for each in fields(Ports):
        flag = f"--{each.name.replace('_', '-')}-port"
        parser.add_argument(flag, dest=each.name, type=int, metavar="PORT", help="default: a free port")
    return parser.parse_args()


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise ShopError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(settings, dict):
        raise ShopError(f"{path} must hold `key: value` settings.")
    return settings


def _converse(shop: Shop) -> None:
    console = Console(shop)
    print(f"Shop:      {shop.url}/products/1")
    if shop.web:
        print(f"Incidents: {shop.web}")
    print(f"Output:    {shop.folder}\n\n{console.help()}\n\n{console.status()}", flush=True)
    while True:
        try:
            words = input("shop> " if sys.stdin.isatty() else "").split()
        except EOFError:
            if not sys.stdin.isatty():  # Started in the background, or by a script that has said all it will.
                signal.pause()
            return
        if words == ["quit"]:
            return
        if words:
            print(console.answer(*words), flush=True)


def _interrupt(*_: object) -> None:
    # A second Ctrl-C would cut the clean-up short and leave processes behind.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    main()
