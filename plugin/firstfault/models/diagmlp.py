"""DiagMLP: says whether a system is abnormal, ranks the causes and names the kind. Numbers are the paper's equations.

`FixedForm` is the paper's, for a known list of instances. `SetForm` pools over instances, and so takes any number.
`served.Ranker` is the set form that ships.

Shapes: B cases, N instances, F features, K kinds, D width, S the system's width, P a position's width.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

Tasks = tuple[Tensor, Tensor, Tensor]
"""Detection (B,), localization (B, N) and kind (B, K)."""


@dataclass(frozen=True)
class Size:
    width: int = 32
    system: int = 64
    position: int = 16
    dropout: float = 0.1


SHIPPED = Size(width=48, system=48)
PAPER = Size(width=64, system=32, position=128)
"""The paper prints no sizes, and keeps the settings of its backbone. These are TVDiag's, its backbone on GAIA."""


def fusion_mlp(inputs: int, width: int, dropout: float) -> nn.Sequential:
    """(3)"""
    return nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU(), nn.Dropout(dropout))


class FixedForm(nn.Module):
    """(2), with a linear head for each task."""

    def __init__(self, instances: int, features: int, kinds: int, size: Size) -> None:
        super().__init__()
        self.position = nn.Parameter(0.02 * torch.randn(instances, size.position))
        self.modal_fusion = fusion_mlp(features + size.position, size.width, size.dropout)
        self.node_fusion = fusion_mlp(instances * size.width, size.system, size.dropout)
        self.detection = nn.Linear(size.system, 1)
        self.localization = nn.Linear(size.system, instances)
        self.classification = nn.Linear(size.system, kinds)

    def forward(self, features: Tensor) -> Tasks:
        """Logits, from (B, N, F)."""
        position = self.position.expand(features.shape[0], -1, -1)  # (B, N, P)
        x = self.modal_fusion(torch.cat([features, position], -1))  # (B, N, D)
        system = self.node_fusion(x.flatten(1))  # (B, N * D) to (B, S)
        return self.detection(system)[:, 0], self.localization(system), self.classification(system)


class Pooling(nn.Module):
    """(2) without positions, and with pooling where it concatenates. One head serves every instance."""

    def __init__(self, features: int, kinds: int, size: Size) -> None:
        super().__init__()
        self.modal_fusion = fusion_mlp(features, size.width, size.dropout)
        self.node_fusion = fusion_mlp(2 * size.width, size.system, size.dropout)
        self.head = nn.Sequential(
            fusion_mlp(size.width + size.system, size.width, size.dropout), nn.Linear(size.width, 1 + kinds)
        )

    def fuse(self, features: Tensor, prior: Tensor, present: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The system (B, S), a correction to each prior logit (B, N), and the kind given each cause (B, N, K)."""
        x = self.modal_fusion(features)  # (B, N, D)
        # Neither pool changes as healthy instances are added.
        pooled = [(x * present[..., None]).amax(1), (x * prior.softmax(1)[..., None]).sum(1)]
        system = self.node_fusion(torch.cat(pooled, -1))  # (B, S)
        out = self.head(torch.cat([x, system[:, None].expand(-1, x.shape[1], -1)], -1))  # (B, N, 1 + K)
        return system, out[..., 0], out[..., 1:]


class SetForm(Pooling):
    """Plain arrays come with no rule to start from, so this learns a linear one."""

    def __init__(self, features: int, kinds: int, size: Size) -> None:
        super().__init__(features, kinds, size)
        self.rule = nn.Parameter(torch.zeros(features))
        self.detection = nn.Linear(size.system, 1)

    def forward(self, features: Tensor) -> Tasks:
        """Logits, from (B, N, F)."""
        prior = features @ self.rule  # (B, N)
        system, correction, kinds = self.fuse(features, prior, torch.ones_like(prior))
        cause = prior + correction
        # Each instance has a say in the kind as far as it is likely to be the cause.
        kind = (cause.log_softmax(1)[..., None] + kinds.log_softmax(2)).logsumexp(1)  # (B, N, K) to (B, K)
        return self.detection(system)[:, 0], cause, kind


class Ensemble(nn.Module):
    """One or more networks of either form, trained apart."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, features: Tensor) -> Tasks:
        """The members' mean probabilities, from (B, N, F)."""
        abnormal, cause, kind = map(torch.stack, zip(*(member(features) for member in self.members), strict=True))
        return abnormal.sigmoid().mean(0), cause.softmax(-1).mean(0), kind.softmax(-1).mean(0)
