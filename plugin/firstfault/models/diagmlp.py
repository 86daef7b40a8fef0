"""DiagMLP in its set form: ranks the causes among any number of instances, and names the kind of fault.

Shapes: B cases, N instances, D width.
"""

import torch
from torch import Tensor, nn

from firstfault.models.inputs import CASE_WIDTH, KINDS

RULE_GAIN = 5.0
CORRECTION = 2.5
"""The most that the network may add to or take from the plain rule's logit."""


def fusion_mlp(inputs: int, width: int, dropout: float) -> nn.Sequential:
    """The paper's equation 3."""
    return nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU(), nn.Dropout(dropout))


class DiagMLP(nn.Module):
    def __init__(self, width: int = 64, dropout: float = 0.1) -> None:
        super().__init__()
        self.modal_fusion = fusion_mlp(CASE_WIDTH, width, dropout)
        self.node_fusion = fusion_mlp(2 * width, width, dropout)
        self.head = nn.Sequential(fusion_mlp(2 * width, width, dropout), nn.Linear(width, 1 + len(KINDS)))

    def forward(self, features: Tensor, rule: Tensor) -> tuple[Tensor, Tensor]:
        """Each instance's logit of being the cause (B, N), and its logits for the kind if it is (B, N, kinds)."""
        present = rule >= 0
        prior = torch.where(present, RULE_GAIN * torch.log1p(rule.abs()), -1e4)
        x = self.modal_fusion(features)  # (B, N, D)
        # Pooling stands where the paper concatenates. Neither pool changes as healthy instances are added.
        pooled = [(x * present[..., None]).amax(1), (x * prior.softmax(1)[..., None]).sum(1)]
        system = self.node_fusion(torch.cat(pooled, -1))  # (B, D)
        out = self.head(torch.cat([x, system[:, None].expand_as(x)], -1))  # (B, N, 1 + kinds)
        return prior + CORRECTION * nn.functional.softsign(out[..., 0]), out[..., 1:]
