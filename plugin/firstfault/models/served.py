"""The two networks as they are served. Each only corrects the score that the catalogue's weights give.

Shapes: B cases, N instances, T ticks, K kinds of fault, M members.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from firstfault.baseline.deviation import ALARM
from firstfault.models import diagmlp, gstgpt
from firstfault.models.inputs import DETECTION_GAIN, SCORE_FLOOR, WINDOW_TICKS, widths
from firstfault.models.layout import Layout
from firstfault.models.suspects import RANKING_GAIN, case_width

DETECTION_CORRECTION = 5.0
"""The most that GSTGPT may add to or take from a logit. It can neither raise a calm instance nor hush a plain fault."""
CAUSE_CORRECTION, KIND_CORRECTION = 4.0, 1.5
"""The same for DiagMLP."""
MEMBERS = 3
"""DiagMLP is this many networks, trained apart. Their mean changes far less between trainings than any one does."""
_NEVER = -1e4


class Detector(gstgpt.GSTGPT):
    def __init__(self, layout: Layout, size: gstgpt.Size = gstgpt.SHIPPED) -> None:
        super().__init__(size, widths(layout), context=2)
        self.layout = layout

    def forward(  # type: ignore[override]
        self, metrics: Tensor, logs: Tensor, traces: Tensor, rule: Tensor, source: Tensor, target: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`rule` is each instance's `detection_score`, (N, T)."""
        lead = torch.log((rule + SCORE_FLOOR) / (ALARM + SCORE_FLOOR))
        so_far = lead.cumsum(1) / torch.arange(1, WINDOW_TICKS + 1, device=rule.device)
        doubt, error = super().forward(metrics, logs, traces, source, target, torch.stack([lead, so_far], -1))
        # Softsign still has a slope far from zero, where tanh would stop learning from the rare faults.
        return DETECTION_GAIN * lead - DETECTION_CORRECTION * F.softsign(doubt), error


class Ranker(nn.Module):
    """DiagMLP's set form."""

    def __init__(self, layout: Layout, size: diagmlp.Size = diagmlp.SHIPPED) -> None:
        super().__init__()
        self.layout, self.dropout = layout, nn.Dropout(size.dropout)
        self.members = nn.ModuleList(
            diagmlp.Pooling(case_width(layout), len(layout.faults), size) for _ in range(MEMBERS)
        )

    def each(self, features: Tensor, rule: Tensor, signs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each member's logits of the cause (M, B, N) and of the kind (M, B, N, K), and its correction to the first."""
        present = rule >= 0
        prior = torch.where(present, RANKING_GAIN * torch.log1p(rule.abs()), _NEVER)
        fused = [cast(diagmlp.Pooling, each).fuse(self.dropout(features), prior, present)[1:] for each in self.members]
        cause, kind = (F.softsign(torch.stack(each)) for each in zip(*fused, strict=True))
        # Among instances that show next to nothing there was nothing to learn, so the score's order stands.
        correction = CAUSE_CORRECTION * cause * (rule - 1).clamp(0, 1)
        return prior + correction, RANKING_GAIN * torch.log1p(signs) + KIND_CORRECTION * kind, correction

    def forward(self, features: Tensor, rule: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        """Each instance's logit of being the cause (B, N), and its logits for the kind if it is (B, N, K)."""
        causes, kinds, _ = self.each(features, rule, signs)
        return causes.mean(0), kinds.mean(0)
