"""Records real services through faults and harmless events, and scores firstfault on the recording.

python -m benchmarks.lab record --plan faults --seed 1 DIR
python -m benchmarks.lab score DIR
"""

import argparse
import contextlib
import json
import shutil
import signal
import sys
from pathlib import Path

from examples.shop.pipeline import COLLECTOR, SIGNALS, installed_command
from examples.shop.process import ShopError

from . import live, plan, record, score
from .install import install
from .kinds import KINDS
from .system import System


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.lab", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="action", required=True)
    planner = commands.add_parser("plan", help="print a plan")
    recorder = commands.add_parser("record", help="run a plan")
    scorer = commands.add_parser("score", help="score a recording, even one that is still being made")
    for each in (planner, recorder):
        each.add_argument("--plan", choices=("faults", "quiet", "trial"), default="faults")
        each.add_argument("--seed", type=int, default=1)
        each.add_argument("--count", type=int, help="the number of faults; by default, one of each kind")
        each.add_argument("--kinds", type=lambda text: text.split(","), help="only these, separated by commas")
    for each in (recorder, scorer):
        each.add_argument("folder", type=Path, metavar="DIR")
        each.add_argument("--command", metavar="PATH", help="the firstfault command; by default, the installed one")
    recorder.add_argument("--live", action="store_true", help="also run `firstfault serve`, and log its incidents")
    recorder.add_argument("--collector", type=Path, default=COLLECTOR, metavar="PATH")
    recorder.add_argument("--metric-interval", type=float, metavar="SECONDS", help="by default, the SDKs' own 60")
    scorer.add_argument("--replay", action="store_true", help="replay the files even if there is a live log")
    scorer.add_argument("--without", nargs="+", choices=SIGNALS, default=[], help="replay without these signals")
    return parser.parse_args()


def chosen_plan(options: argparse.Namespace) -> plan.Plan:
    if options.plan == "quiet":
        return plan.quiet(options.seed)
    known = [*KINDS, *plan.HARMLESS] if options.plan == "trial" else list(KINDS)
    if unknown := set(options.kinds or ()) - set(known):
        raise ShopError(f"This plan has no kind called {min(unknown)!r}. Choose from: {', '.join(known)}.")
    if options.plan == "trial":
        return plan.trial(options.seed, options.kinds or known)
    try:
        return plan.faults(options.seed, options.count, options.kinds or known)
    except ValueError as error:
        raise ShopError(str(error)) from None


def chosen_command(options: argparse.Namespace) -> str:
    if not (found := shutil.which(options.command or installed_command())):
        raise ShopError(f"There is no command at {options.command}.")
    return str(Path(found).absolute())


def run_record(options: argparse.Namespace) -> None:
    steps, folder = chosen_plan(options), options.folder.resolve()
    sidecar = chosen_command(options) if options.live else None
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise ShopError(f"{folder} is not empty. Choose another folder.")
    install()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        system = System(stack, folder, options.seed, options.collector.resolve(), sidecar, options.metric_interval)
        about = {"plan": options.plan, "seed": options.seed, "metric_interval": options.metric_interval or 60}
        record.run(system, steps, folder, about)


def run_score(options: argparse.Namespace) -> None:
    if not (options.folder / "truth.json").exists():
        raise ShopError(f"{options.folder} holds no recording of the lab.")
    truth = json.loads((options.folder / "truth.json").read_text())
    if (options.folder / live.LOG).exists() and not (options.replay or options.without):
        print(f"Scored from the live log, up to {truth['until']}.\n")
        incidents = score.watched(options.folder)
    else:
        print(f"Scored by replay, up to {truth['until']}. Seconds run only to detection, in the data's own time.\n")
        incidents = score.replayed(options.folder, chosen_command(options), options.without)
    print(*score.report(*score.match(truth, incidents)), sep="\n")


def main() -> None:
    options = parse()
    try:
        if options.action == "plan":
            print(*chosen_plan(options).steps, sep="\n")
        elif options.action == "record":
            run_record(options)
        else:
            run_score(options)
    except ShopError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped early. The recording holds what had happened until then.")


if __name__ == "__main__":
    main()
