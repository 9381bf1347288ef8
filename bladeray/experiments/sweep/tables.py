"""A sweep's results as results.parquet, and as the papers' tables in Markdown."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from bladeray.experiments.sweep.results import RunResult
from bladeray.experiments.sweep.summary import Family, families

_TYPES = {
    **dict.fromkeys(["run", "model", "status", "reason", "started_from"], pa.string()),
    **dict.fromkeys(["seed", "photos", "groups", "boxes", "parameters"], pa.int64()),
    "class_scores": pa.map_(pa.string(), pa.float64()),
}
_SCHEMA = pa.schema([(name, _TYPES.get(name, pa.float64())) for name in RunResult.model_fields])


def results_parquet(results: Sequence[RunResult]) -> bytes:
    content = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist([x.model_dump() for x in results], _SCHEMA), content)
    return content.getvalue().to_pybytes()


def budget_table(family: Family) -> list[list[str]]:
    """The form of the BladeYOLO paper's Table V. The first row is the header."""
    budgets = [f"{x:g}% ({family.photos(x)} photos)" for x in family.budgets]
    rows = [["Model", *budgets, "Started from"]]
    for model in family.models:
        cells = [
            " / ".join(_text(family.score(model, budget, x)) for x in family.measures)
            for budget in family.budgets
        ]
        rows.append([model, *cells, _text(family.started_from(model))])
    return rows


def class_table(family: Family, budget: float) -> list[list[str]]:
    """The form of its Tables II and III."""
    measures, is_detector = dict(family.measures), "map50" in family.measures
    if is_detector:
        measures |= {"weak_map50": "Weak subset mAP50", "weak_recall": "Weak-box recall"}
    header = ["Model", "Seeds", *family.classes, *measures.values()]
    rows = [header + ["Parameters", "GFLOPs"] * is_detector + ["Core-minutes", "Started from"]]
    for model in family.models:
        if runs := family.runs(model, budget):
            scores = [family.class_score(model, budget, name) for name in family.classes]
            scores += [family.score(model, budget, measure) for measure in measures]
            rows.append([model, str(len(runs)), *map(_text, scores)])
            if runs[0].parameters is not None:
                rows[-1] += [f"{runs[0].parameters / 1e6:.1f} M", f"{runs[0].gflops:.1f}"]
            elif is_detector:
                rows[-1] += [_text(None)] * 2
            rows[-1] += map(_text, [family.core_minutes(model, budget), family.started_from(model)])
    return rows


def tables_markdown(results: Sequence[RunResult], notes: Sequence[str]) -> str:
    parts = [
        "# Score against annotation budget",
        "Scores are in percent: the mean over seeds, and the standard deviation where there are "
        "several.",
        *map(_escaped, notes),
    ]
    for family in families(results):
        parts += [f"## {' / '.join(family.measures.values())}", _markdown(budget_table(family))]
        for budget in family.budgets:
            parts.append(f"### {family.class_measure} by class at {budget:g}%")
            parts.append(_markdown(class_table(family, budget)))
    if failed := [[x.run, x.reason or ""] for x in results if x.status == "failed"]:
        parts += ["## Failed runs", _markdown([["Run", "Cause"], *failed])]
    return "\n\n".join(parts) + "\n"


def _text(score: object) -> str:
    return "–" if score is None else str(score)


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    header, *body = (line(map(_escaped, row)) for row in rows)
    return "\n".join([header, line("---" for _ in rows[0]), *body])


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", " ".join(text.split()))
