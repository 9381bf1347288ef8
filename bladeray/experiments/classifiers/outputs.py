"""A comparison as files: the table, every score, and a t-SNE plot of each kind of features."""

import json
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from bladeray.experiments.classifiers.compare import ClassifierComparison
from bladeray.experiments.classifiers.features import FEATURES, fitted_on
from bladeray.experiments.classifiers.learners import CLASSIFIERS
from bladeray.storage.store import Store
from bladeray.training.detector.pictures import encoded

RESULTS_FILE, TABLE_FILE, PLOT_FILE = "classifiers.json", "classifiers.md", "tsne.png"
_MOST_POINTS = 3000


def write_comparison(comparison: ClassifierComparison, store: Store) -> None:
    header, *rows = table(comparison.summary)
    lines = (f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
    store.write(TABLE_FILE, f"{caption(comparison.summary)}\n\n{''.join(lines)}".encode())
    store.write(RESULTS_FILE, json.dumps(comparison.summary, indent=2).encode())
    store.write(PLOT_FILE, _tsne_png(comparison))


def caption(summary: dict[str, Any]) -> str:
    return "Accuracy / macro-F1 on {photos} photos: {groups} groups in {folds} folds".format(
        **summary
    )


def table(summary: dict[str, Any]) -> list[list[str]]:
    """The header, and a row for each classifier."""
    rows: dict[str, dict[str, str]] = {}
    for each in summary["results"]:
        column = _title(summary, each["features"], each["localized"])
        cell = f"{each['accuracy']:.3f} / {each['macro_f1']:.3f}"
        rows.setdefault(CLASSIFIERS[each["classifier"]][0], {})[column] = cell
    header = ["Classifier", *next(iter(rows.values()))]
    return [header, *([name, *cells.values()] for name, cells in rows.items())]


def _title(summary: dict[str, Any], features: str, localized: bool) -> str:
    if summary["photos_without_blade"] is None:
        return FEATURES[features]
    return f"{FEATURES[features]}, {'localized' if localized else 'whole photo'}"


def _tsne_png(comparison: ClassifierComparison) -> bytes:
    summary, count = comparison.summary, len(comparison.labels)
    shown = np.random.default_rng(0).permutation(count) < _MOST_POINTS
    labels = np.array(comparison.labels)[shown]
    rows = len({localized for _, localized in comparison.features})
    columns = len(comparison.features) // rows
    figure = Figure((max(4.5 * columns, 7), 4.5 * rows + 0.7), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).T.flat
    for axes, (arm, features) in zip(panels, comparison.features.items(), strict=True):
        tsne = TSNE(perplexity=min(30, (len(labels) - 1) / 3), random_state=summary["seed"])
        points = tsne.fit_transform(fitted_on(arm[0], features, shown)[shown])
        # The commonest class goes underneath.
        dots = [
            axes.scatter(*points[labels == name].T, s=12, marker="os^"[place // 10 % 3], lw=0)
            for place, name in enumerate(summary["classes"])
        ]
        axes.set(title=_title(summary, *arm), xticks=[], yticks=[])
    names = [f"{name} ({count})" for name, count in summary["classes"].items()]
    legend = figure.legend(
        dots, names, loc="outside lower center", ncols=columns + 1, frameon=False, markerscale=2
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return encoded(figure, "png")
