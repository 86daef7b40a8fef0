"""Scores firstfault on one stream of summaries, beside the best rule and itself with a part taken away."""

from dataclasses import replace

import numpy as np

from firstfault.conventions.instance import DEPENDENCY
from firstfault.graph.builder import graphs_of
from firstfault.incidents.engine import Engine
from firstfault.models.runtime import Models
from firstfault.offline.evaluation import evaluate
from firstfault.settings import Settings
from firstfault.summary.summary import Channel
from firstfault.training.runs import Run
from peers import BestRule, Mixed

_JOINED = {Channel.LOGGABLE, Channel.LOGGED, Channel.WROTE}
SIGNALS = {
    "traces": {each for each in Channel if each < Channel.LINES},
    "logs": {each for each in Channel if Channel.LINES <= each < Channel.LEVEL} | _JOINED,
    "metrics": {each for each in Channel if each >= Channel.LEVEL},
}


def by_judge(summaries, labels):
    run, models, rule = Run(list(graphs_of(summaries, Settings())), labels), Models(), BestRule()
    judges = {
        "firstfault": models,
        "best rule": rule,
        "without GSTGPT": Mixed(rule, models),
        "without DiagMLP": Mixed(models, rule),
    }
    return {name: run.evaluate(judge) for name, judge in judges.items()}


def without(signal, summaries):
    for summary in summaries:
        rest = summary.take(~np.isin(summary.keys.channel, list(SIGNALS[signal])))
        heard = set(rest.keys.instance.tolist())
        instances = {
            name: each
            for name, each in summary.instances.items()
            if name in heard or (each.role == DEPENDENCY and signal != "traces")
        }
        if heard:
            yield replace(rest, instances=instances)


def by_signal(summaries, labels):
    models = Models()
    return {
        f"without {signal}": evaluate(without(signal, summaries), Engine(Settings(), models), labels)
        for signal in SIGNALS
    }
