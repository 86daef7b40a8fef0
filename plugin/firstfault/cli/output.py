"""Results go to standard output. Notes and progress go to standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import msgspec
from rich.console import Console
from rich.progress import Progress

from firstfault.base.text import printable

_console = Console(stderr=True)


def note(text: str) -> None:
    _console.out(printable(text), highlight=False)


def show(results: Iterable[msgspec.Struct], json: bool) -> None:
    for number, result in enumerate(results):
        print(msgspec.json.encode(result).decode() if json else "\n" * bool(number) + str(result), flush=True)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. The bar shows only on a terminal."""
    with Progress(console=_console, transient=True, disable=not _console.is_terminal) as bar:
        task = bar.add_task(description, total=1)
        yield lambda share: bar.update(task, completed=share)
