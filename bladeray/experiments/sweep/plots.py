"""Score against budget, and the models side by side for each class."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from bladeray.experiments.sweep.summary import Family, Spread
from bladeray.training.detector.pictures import encoded


def budget_png(families: Sequence[Family]) -> bytes:
    figure = Figure((11, 4.2 * len(families)), layout="constrained")
    for family, row in zip(families, figure.subplots(len(families), 2, squeeze=False), strict=True):
        for axes, (measure, title) in zip(row, family.measures.items(), strict=True):
            for model in family.models:
                budgets = [x for x in family.budgets if family.runs(model, x)]
                means, deviations = _columns([family.score(model, x, measure) for x in budgets])
                axes.errorbar(budgets, means, deviations, fmt="o-", capsize=3, label=model)
            ticks = [f"{budget:g}%\n{family.photos(budget)}" for budget in family.budgets]
            axes.set_xticks(family.budgets, ticks)
            highest = 1.1 * axes.get_ylim()[1]
            axes.set(xlabel="Budget, and its photos", ylabel=f"{title} (%)", ylim=(0, highest))
            axes.grid(alpha=0.3)
        row[0].legend()
    return encoded(figure, "png")


def classes_png(families: Sequence[Family]) -> bytes:
    panels = [(family, budget) for family in families for budget in family.budgets]
    figure = Figure((11, 3 * len(panels)), layout="constrained")
    for place, (family, budget) in enumerate(panels, 1):
        axes = figure.add_subplot(len(panels), 1, place)
        classes, models = family.classes, family.models
        width = 0.8 / len(models)
        for index, model in enumerate(models):
            means, deviations = _columns([family.class_score(model, budget, x) for x in classes])
            centres = np.arange(len(classes)) + (index - (len(models) - 1) / 2) * width
            axes.bar(centres, means, width, yerr=deviations, capsize=3, label=model)
        axes.set_xticks(range(len(classes)), classes, parse_math=False)
        axes.set(title=f"At {budget:g}%", ylabel=f"{family.class_measure} (%)", ylim=(0, 100))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return encoded(figure, "png")


def _columns(scores: Sequence[Spread | None]) -> np.ndarray:
    """Means and deviations, with NaN for what is unknown, which is not drawn."""
    pairs = [(each.mean, each.deviation) if each else (None, None) for each in scores]
    return np.array(pairs, float).reshape(-1, 2).T
