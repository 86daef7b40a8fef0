"""The optimizer's loop, which every model shares."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_CHECKPOINT_STEPS = 50


def on_terminal(items: Iterable[Any], description: str, total: int | None = None) -> Iterable[Any]:
    return track(items, description, total, console=Console(stderr=True))


@dataclass(frozen=True)
class Progress:
    """How a long run shows where it is, and remembers it."""

    track: Callable[[Sequence[Any], str], Iterable[Any]] = lambda items, _: items
    checkpoints: Path | None = None


def optimize(
    model: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    *,
    algorithm: Callable[..., torch.optim.Optimizer] = torch.optim.AdamW,
    stage: str = "",
    progress: Progress | None = None,
) -> None:
    """Goes on from the stage's checkpoint if there is one. `loss` must draw its random numbers from torch."""
    progress = progress or Progress()
    model.to(DEVICE).train()
    optimizer = algorithm(model.parameters(), rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps + 1, pct_start=0.1)
    parts: dict[str, Any] = {"model": model, "optimizer": optimizer, "schedule": schedule}
    path = progress.checkpoints and progress.checkpoints / stage
    if path and path.exists():
        saved = torch.load(path, "cpu", weights_only=True)
        torch.set_rng_state(saved["random"])
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    for step in progress.track(range(schedule.last_epoch + 1, steps + 1), stage):
        optimizer.zero_grad()
        torch.autograd.backward(loss())
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if path and (step % _CHECKPOINT_STEPS == 0 or step == steps):
            states = {name: part.state_dict() for name, part in parts.items()}
            torch.save(states | {"random": torch.get_rng_state()}, partial := path.with_suffix(".part"))
            partial.replace(path)
    model.cpu().eval()
