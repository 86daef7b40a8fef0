"""GSTGPT: forecasts the next graph, and gives each instance an anomaly probability. Numbers are the paper's equations.

Shapes: N instances, E edges, T ticks, D width, H heads.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from firstfault.models.inputs import WINDOW_TICKS

Modalities = list[Tensor]
"""Metrics (N, T, D), logs (N, T, D) and traces (E, T, D), whose first N edges are the instances' own loops."""
_MODALITIES = 3


@dataclass(frozen=True)
class Size:
    layers: int = 1
    width: int = 16
    heads: int = 2
    dropout: float = 0.0
    without: frozenset[str] = frozenset()
    """For ablations: any of the modules SFFM, TFFM and AFM."""


SHIPPED = Size()
PAPER = Size(layers=8, width=60, heads=6, dropout=0.1)


def _each(make: type[nn.Module], *arguments: int) -> nn.ModuleList:
    return nn.ModuleList(make(*arguments) for _ in range(_MODALITIES))


def _sum_into(count: Tensor, index: Tensor, values: Tensor) -> Tensor:
    """Adds each row of `values` to the row that `index` gives, of a tensor as long as `count`."""
    zeros = values.new_zeros(count.shape[0], *values.shape[1:])
    return zeros.index_add(0, index, values)


class SpatialFusion(nn.Module):
    """SFFM (5-7): graph attention, in which a node hears each edge that it touches and the node at its other end."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads, width = size.heads, size.width
        self.node = nn.Linear(2 * width, width)
        self.score = nn.Linear(3 * width, 2 * size.heads)
        self.message = nn.Linear(3 * width, 2 * width)
        self.edge = nn.Linear(3 * width, width)
        self.out = nn.Linear(width, 2 * width)

    def forward(self, x: Modalities, source: Tensor, target: Tensor) -> Modalities:
        node = self.node(torch.cat(x[:2], -1))  # (N, T, D)
        joined = torch.cat([node[source], node[target], x[2]], -1)  # (E, T, 3D)
        ends = torch.cat([source, target])  # (2E,)
        # Bounded scores need no maximum taken out before the exponential.
        weight = torch.cat(F.leaky_relu(self.score(joined), 0.2).clamp(-8, 8).exp().chunk(2, -1))  # (2E, T, H)
        message = torch.unflatten(torch.cat(self.message(joined).chunk(2, -1)), -1, (self.heads, -1))  # (2E, T, H, D/H)
        heard = _sum_into(node, ends, (weight[..., None] * message).flatten(-2))  # (N, T, D)
        mean = (torch.unflatten(heard, -1, (self.heads, -1)) / _sum_into(node, ends, weight)[..., None]).flatten(
            -2
        )  # (N, T, D)
        return [*self.out(mean).chunk(2, -1), self.edge(joined)]


class TemporalFusion(nn.Module):
    """TFFM (8-10): masked attention over ticks, to which the modalities' average score C is added."""

    mask: Tensor

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads = size.heads
        self.qkv, self.out = _each(nn.Linear, size.width, 3 * size.width), _each(nn.Linear, size.width, size.width)
        self.register_buffer("mask", torch.full((WINDOW_TICKS, WINDOW_TICKS), -1e9).triu(1), persistent=False)

    def forward(self, x: Modalities, target: Tensor) -> Modalities:
        scores, values = [], []
        for qkv, modality in zip(self.qkv, x, strict=True):
            q, k, v = qkv(modality).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)  # (N or E, H, T, D/H)
            scores.append(q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1]))  # (N or E, H, T, T)
            values.append(v)
        c = (scores[0] + scores[1] + scores[2][_loops(x)]) / 3 + self.mask  # (N, H, T, T)
        return [
            out(((score + shared).softmax(-1) @ v).transpose(1, 2).flatten(-2))
            for out, score, shared, v in zip(self.out, scores, (c, c, c[target]), values, strict=True)
        ]


def _loops(x: Modalities) -> Tensor:
    return torch.arange(x[0].shape[0], device=x[0].device)


class AdaptiveFusion(nn.Module):
    """AFM (11-13): attention among an instance's three modalities at one tick, then their learned mixture."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads = size.heads
        self.qkv = nn.Linear(size.width, 3 * size.width)
        self.bias = nn.Parameter(torch.zeros(size.width))  # O
        self.mixture = nn.Parameter(torch.eye(3))  # a, b and c, for each modality

    def forward(self, x: Modalities, target: Tensor) -> Modalities:
        tokens = torch.stack([x[0], x[1], x[2][_loops(x)]], -2)  # (N, T, 3, D)
        q, k, v = self.qkv(tokens).unflatten(-1, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)  # (N, T, H, 3, D/H)
        attended = (q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])).softmax(-1) @ v
        enhanced = F.relu(attended.transpose(2, 3).flatten(-2) + self.bias)  # (N, T, 3, D)
        metrics, logs, traces = (self.mixture.softmax(-1) @ enhanced).unbind(-2)
        return [metrics, logs, traces[target]]


class Layer(nn.Module):
    """One decoder layer (4)."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.spatial, self.temporal, self.adaptive = SpatialFusion(size), TemporalFusion(size), AdaptiveFusion(size)
        self.mlp = nn.Sequential(
            nn.Linear(size.width, 4 * size.width), nn.GELU(), nn.Linear(4 * size.width, size.width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(size.width) for _ in range(4))
        self.dropout, self.without = nn.Dropout(size.dropout), size.without

    def forward(self, x: Modalities, source: Tensor, target: Tensor) -> Modalities:
        def add(step: int, change: Modalities) -> Modalities:
            return [self.norms[step](old + new) for old, new in zip(x, change, strict=True)]

        if "SFFM" not in self.without:
            x = add(0, self.spatial(x, source, target))
        if "TFFM" not in self.without:
            x = add(1, self.temporal(x, target))
        if "AFM" not in self.without:
            x = add(2, [self.dropout(each) for each in self.adaptive(x, target)])
        return add(3, [self.mlp(each) for each in x])


class GSTGPT(nn.Module):
    def __init__(self, size: Size, widths: tuple[int, ...], context: int = 0) -> None:
        """`widths` are those of the metrics, logs and traces. `context` is that of anything else for the head."""
        super().__init__()
        width, self.widths = size.width, widths
        self.embed = nn.ModuleList(nn.Linear(inputs, width) for inputs in widths)
        self.position = nn.Parameter(0.02 * torch.randn(WINDOW_TICKS, width))
        self.layers = nn.ModuleList(Layer(size) for _ in range(size.layers))
        self.forecast = nn.ModuleList(nn.Linear(width, inputs) for inputs in widths)
        self.project = nn.ModuleList(nn.Linear(inputs, width) for inputs in widths)
        self.importance = nn.Parameter(torch.zeros(3))  # alpha, beta and gamma (15)
        self.head = nn.Sequential(
            nn.Linear(4 * width + sum(widths) + context, 2 * width), nn.GELU(), nn.Linear(2 * width, 1)
        )

    def forward(
        self, metrics: Tensor, logs: Tensor, traces: Tensor, source: Tensor, target: Tensor, *context: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each instance's anomaly logit (N, T), and its error in each modality against the forecast (N, T, 3)."""
        seen = [metrics, logs, traces]
        x = [embed(each) + self.position for embed, each in zip(self.embed, seen, strict=True)]
        for layer in self.layers:
            x = layer(x, source, target)

        errors = []
        for forecast, hidden, actual in zip(self.forecast, x, seen, strict=True):
            # Tick t is forecast from the ticks before it. The first has none, and no error.
            expected = torch.cat([actual[:, :1], forecast(hidden[:, :-1])], 1)
            errors.append(F.smooth_l1_loss(expected, actual, reduction="none"))  # Huber, with delta 1
        touching = _sum_into(metrics, target, torch.ones_like(traces[..., :1]))
        errors[2] = _sum_into(metrics, target, errors[2]) / touching  # (E, T, F) -> (N, T, F)
        weights = self.importance.softmax(0)
        fused = torch.stack([weights[m] * project(errors[m]) for m, project in enumerate(self.project)]).sum(0)

        # A forecaster comes to expect a lasting fault, so the head (14) also sees what was forecast.
        own = _loops(x)
        logit = self.head(torch.cat([fused, x[0], x[1], x[2][own], metrics, logs, traces[own], *context], -1))[..., 0]
        return logit, torch.stack([error.mean(-1) for error in errors], -1)
