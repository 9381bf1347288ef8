"""Finished runs, gathered by model and budget."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Self

from bladeray.experiments.sweep.results import RunResult


@dataclass(frozen=True)
class Spread:
    """Over seeds, in percent."""

    mean: float
    deviation: float | None
    """One seed gives none."""

    @classmethod
    def of(cls, fractions: Iterable[float | None]) -> Self | None:
        known = [100 * each for each in fractions if each is not None]
        return cls(mean(known), stdev(known) if len(known) > 1 else None) if known else None

    def __str__(self) -> str:
        return f"{self.mean:.1f}" + ("" if self.deviation is None else f" ± {self.deviation:.1f}")


@dataclass(frozen=True)
class Family:
    """Models whose scores compare: the detectors, or the classifier."""

    measures: dict[str, str]
    """The two headline columns of a result, with their titles."""
    class_measure: str
    cells: dict[tuple[str, float], list[RunResult]]

    @property
    def models(self) -> list[str]:
        """Baselines first, then BladeYOLO by its number of modules, as in the paper."""

        def rank(model: str) -> tuple[bool, int, str]:
            runs = next(runs for (name, _), runs in self.cells.items() if name == model)
            return model.startswith("bladeyolo"), runs[0].parameters or 0, model

        return sorted({model for model, _ in self.cells}, key=rank)

    @property
    def budgets(self) -> list[float]:
        return sorted({budget for _, budget in self.cells})

    @property
    def classes(self) -> list[str]:
        runs = (run for runs in self.cells.values() for run in runs)
        return list(dict.fromkeys(name for run in runs for name in run.class_scores))

    def runs(self, model: str, budget: float) -> list[RunResult]:
        return self.cells.get((model, budget), [])

    def score(self, model: str, budget: float, measure: str) -> Spread | None:
        return Spread.of(getattr(run, measure) for run in self.runs(model, budget))

    def class_score(self, model: str, budget: float, name: str) -> Spread | None:
        return Spread.of(run.class_scores.get(name) for run in self.runs(model, budget))

    def core_minutes(self, model: str, budget: float) -> str | None:
        """Of one run's epochs."""
        seconds = [run.cpu_seconds for run in self.runs(model, budget) if run.cpu_seconds]
        return f"{mean(seconds) / 60:.1f}" if seconds else None

    def photos(self, budget: float) -> int:
        """A model that is scored as it was given learns from none, and does not count."""
        counts = [run.photos for x in self.models for run in self.runs(x, budget) if run.photos]
        return round(mean(counts or [0]))

    def started_from(self, model: str) -> str | None:
        runs = (run for budget in self.budgets for run in self.runs(model, budget))
        return next((run.started_from for run in runs if run.started_from), None)


def families(results: Sequence[RunResult]) -> list[Family]:
    detectors = Family({"map50": "mAP50", "map50_95": "mAP50-95"}, "AP50", defaultdict(list))
    measures = {"balanced_accuracy": "balanced accuracy", "macro_f1": "macro-F1"}
    classifiers = Family(measures, "F1", defaultdict(list))
    done = [result for result in results if result.status == "done"]
    rerun = {result.model for result in done if result.started_from}
    for result in done:
        family, row = classifiers if result.model == "scn" else detectors, result.model
        if family is detectors and not result.started_from and row in rerun:
            row += " (0.1.0)"  # That release trained otherwise, so the runs must not be averaged.
        family.cells[row, result.budget_percent].append(result)
    return [family for family in (detectors, classifiers) if family.cells]
