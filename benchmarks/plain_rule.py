"""The rule that the models must beat: the largest evidence, and no network."""

import numpy as np

from firstfault.graph.evidence import ALARM
from firstfault.incidents.tracker import OPEN
from firstfault.models import diagmlp, gstgpt, inputs
from firstfault.models.runtime import softmax


class PlainRule:
    def anomaly(self, graphs):
        """Reaches the probability that opens an incident exactly at ALARM."""
        odds = OPEN / (1 - OPEN) * ((inputs.alarm(graphs[-1]) + 0.5) / (ALARM + 0.5)) ** gstgpt.RULE_GAIN
        return odds / (1 + odds)

    def causes(self, case):
        rule = inputs.suspicion(case.graph)
        return softmax(diagmlp.RULE_GAIN * np.log1p(rule)), np.ones((len(rule), len(inputs.KINDS)))
