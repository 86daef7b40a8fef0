"""The report of a training: the new models beside the current ones, on the same held-out data."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from sklearn import metrics

from firstfault.training.scores import Samples, Scores

FILE, PLOTS = "report.md", "curves.png"
Results = Mapping[str, Mapping[str, tuple[Scores, Samples]]]
"""By the name of the data, and then of the models."""

_COUNTS = {
    "faults": "Faults",
    "top1": "Top-1",
    "top3": "Top-3",
    "top5": "Top-5",
    "missed": "Not named unassisted",
    "false_incidents": "False incidents",
}
_RATES = {"precision": "P", "recall": "R", "f1": "F1", "ap": "AP", "auc": "AUC"}


def table(results: Results) -> str:
    rows = [["Data", "Models", *_COUNTS.values(), *_RATES.values()]]
    rows.append(["---"] * len(rows[0]))
    for data, by_models in results.items():
        for models, (scores, _) in by_models.items():
            rates = [f"{getattr(scores.detection, name):.3f}" if scores.detection else "-" for name in _RATES]
            rows.append([data, models, *(str(getattr(scores, name)) for name in _COUNTS), *rates])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _plot(results: Results, path: Path) -> None:
    drawn = {data: each for data, each in results.items() if all(scores.detection for scores, _ in each.values())}
    figure = Figure((10, 4 * len(drawn)), layout="constrained")
    for (left, right), (data, by_models) in zip(
        figure.subplots(len(drawn), 2, squeeze=False), drawn.items(), strict=True
    ):
        for models, (_, (truth, probability, weight)) in by_models.items():
            precision, recall, _ = metrics.precision_recall_curve(truth, probability, sample_weight=weight)
            false, true, _ = metrics.roc_curve(truth, probability, sample_weight=weight)
            left.step(recall, precision, where="post", label=models)
            right.plot(false, true, label=models)
        left.set(title=f"{data}: precision and recall", xlabel="Recall", ylabel="Precision", ylim=(0, 1.02))
        right.set(title=f"{data}: ROC", xlabel="False positive rate", ylabel="True positive rate", ylim=(0, 1.02))
        right.set_xscale("symlog", linthresh=1e-5)
        right.set_xlim(0, 1)
        left.legend()
    figure.savefig(path, dpi=110)


def write(results: Results, notes: list[str], folder: Path) -> str:
    """Returns the text, without the plots."""
    _plot(results, folder / PLOTS)
    text = "\n\n".join([table(results), *notes])
    legend = "P, R, F1, AP and AUC count each instance in each tick. The other columns count faults and incidents."
    (folder / FILE).write_text(f"# Training report\n\n{text}\n\n{legend}\n\n![Curves]({PLOTS})\n", "utf-8")
    return text
