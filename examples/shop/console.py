"""The commands that a user types while the shop runs."""

import inspect
from collections.abc import Callable

from .faults import KINDS
from .process import ShopError
from .shop import Shop

COMMANDS = """\
inject KIND INSTANCE [SIZE]   start a fault, such as: inject network payment-2 0.3
clear [INSTANCE]              end one fault, or all
restart [SERVICE]             rolling restart of one service, or all
load FACTOR                   traffic as a multiple of the usual
status                        the instances and their faults
help                          this list, and the kinds of fault
quit                          stop the shop"""


class Console:
    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        self._commands: dict[str, Callable[..., str]] = {
            each.__name__: each for each in (self.inject, self.clear, self.restart, self.load, self.status, self.help)
        }

    def answer(self, name: str, *arguments: str) -> str:
        try:
            command = self._commands[name]
            inspect.signature(command).bind(*arguments)
        except (KeyError, TypeError):
            return f"The commands are:\n{COMMANDS}"
        try:
            return command(*arguments)
        except ShopError as error:
            return str(error)

    def inject(self, kind: str, instance: str, size: str | None = None) -> str:
        self._shop.inject(kind, instance, None if size is None else _number(size))
        return self.status()

    def clear(self, instance: str | None = None) -> str:
        self._shop.clear(instance)
        return self.status()

    def restart(self, service: str | None = None) -> str:
        self._shop.restart(service)
        return self.status()

    def load(self, factor: str) -> str:
        self._shop.set_load(_number(factor))
        return f"The load is {factor} times the usual."

    def status(self) -> str:
        faults = [f"{each.kind} on {name} since {each.start:%H:%M:%S} UTC" for name, each in self._shop.faults.items()]
        return f"Instances: {' '.join(self._shop.instances())}\nFaults: {', '.join(faults) or 'none'}"

    def help(self) -> str:
        kinds = [
            f"{name:<14}{kind.unit}" + ("" if name == "crash" else f" (default {kind.default})")
            for name, kind in KINDS.items()
        ]
        return "\n".join([COMMANDS, "", f"{'KIND':<14}SIZE", *kinds])


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise ShopError(f"{word!r} is not a number.") from None
