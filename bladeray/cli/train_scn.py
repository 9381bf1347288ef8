"""`bladeray train scn`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bladeray.cli.evaluate import headline
from bladeray.cli.options import DeviceOption, Localize, ModelOut, Overwrite, SkipBadLabels
from bladeray.cli.train import warn_of_classes_without_a_rule

if TYPE_CHECKING:
    from bladeray.models.folder import SavedModel
    from bladeray.training.scn.spots import JudgedSpot


def train_scn(
    data: Annotated[
        str,
        typer.Argument(
            help="A reviewed survey; or a folder per class (`none` for sound blades), "
            "or labelled boxes."
        ),
    ],
    out: ModelOut,
    localizer: Annotated[
        str, typer.Option(help="A localizer, or an scn model whose localizer is to be reused.")
    ] = "scn",
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class", help="Learn only this class; others count as none. Can be repeated."
        ),
    ] = None,
    localize: Localize = None,
    credit: Annotated[
        list[str] | None, typer.Option(help="Who made the data, for the model's card.")
    ] = None,
    device: DeviceOption = "auto",
    skip_bad_labels: SkipBadLabels = False,
    overwrite: Overwrite = False,
    seed: Annotated[int, typer.Option(min=0, help="For the folds and the random nodes.")] = 0,
) -> None:
    """Train an SCN on DINOv2 embeddings: of a survey's reviewed spots, or of labelled blades.

    From a survey it takes seconds, and gives the survey's detector with a classifier added, which
    names or dismisses what it finds. From labelled photos it gives a classifier of whole blades.
    """
    from bladeray.errors import UsageError
    from bladeray.models.folder import check_vacant
    from bladeray.records.reviewed import is_survey

    if not overwrite:
        check_vacant(out)
    if is_survey(data):
        if classes or localize is not None or localizer != "scn":
            raise UsageError(
                "--class, --photos, --crops and --localizer are for labelled photos, "
                f"and {data} is a survey"
            )
        _learn_from_review(data, out, credit or (), seed)
        return

    from functools import partial

    from rich.console import Console
    from rich.progress import track

    from bladeray.datasets.examples import read_examples
    from bladeray.inspection.runtime.backend import describe_runtime, resolve_device
    from bladeray.models.folder import read_model
    from bladeray.models.scn.network import NO_DEFECT
    from bladeray.training.scn import blades

    examples = read_examples(data, skip_bad_labels=skip_bad_labels)
    for problem in examples.dataset.problems:
        typer.echo(f"Left out: {problem}", err=True)
    if classes:
        examples = examples.only(classes)
    typer.echo(f"Running on {describe_runtime(resolve_device(device), None)}")
    saved = blades.train_scn(
        examples,
        read_model(localizer),
        name=Path(out).name or "scn",
        localize=localize,
        credit=credit or (),
        device=device,
        seed=seed,
        track=partial(track, description="Embedding", console=Console(stderr=True)),
    )
    saved.write(out)

    training = saved.card.training
    counts = ", ".join(f"{count} {name}" for name, count in training["crops"].items())
    typer.echo(f"Learnt from {'blades' if training['localized'] else 'whole files'}: {counts}")
    if training["photos_without_blade"]:
        typer.echo(f"Left out {training['photos_without_blade']} photo(s) with no blade found")
    if unlearnt := [name for name in examples.dataset.classes if name not in saved.card.classes]:
        typer.echo(f"Not learnt, since no crop stood for them: {', '.join(unlearnt)}")
    typer.echo("{networks} SCNs of {nodes} nodes, ridge penalty {ridge}".format(**training))
    for part, scores in saved.card.scores.items():
        typer.echo(f"{part.replace('_', ' ').capitalize()}: {headline(scores)}")
    if NO_DEFECT not in training["crops"]:
        typer.echo(
            f"Warning: with no `{NO_DEFECT}` examples, this model calls every blade defective.",
            err=True,
        )
    typer.echo(f"Saved {out}")
    warn_of_classes_without_a_rule(saved.card.classes)


def _learn_from_review(dest: str, out: str, credit: Sequence[str], seed: int) -> None:
    from bladeray.records.reviewed import reviewed_spots, survey_model
    from bladeray.report.verdicts import DRAWN
    from bladeray.review.teaching import judged_spots

    surveyor, reviewed = survey_model(dest), reviewed_spots(dest, with_open=True)
    spots = judged_spots(reviewed)
    if drawn := sum(each.finding.model == DRAWN for each in reviewed):
        typer.echo(f"Left out {drawn} drawn defect(s): `train cascade` learns from those", err=True)
    if left_out := len(reviewed) - drawn - len(spots):
        typer.echo(f"Left out {left_out} verdict(s) on another model's findings", err=True)
    saved = learn_verdicts(surveyor, spots, [dest], Path(out).name or "scn", credit, seed)
    saved.write(out)
    typer.echo(f"Saved {out}. Use it with: bladeray survey SOURCE --out DEST --model {out}")
    warn_of_classes_without_a_rule(classes_of(saved))


def classes_of(saved: "SavedModel") -> list[str]:
    """All that it can give a finding, however seldom."""
    from bladeray.models.scn.network import NO_DEFECT

    named = saved.card.classifier.outputs if saved.card.classifier else ()
    return [each for each in dict.fromkeys([*saved.card.classes, *named]) if each != NO_DEFECT]


def learn_verdicts(
    model: "SavedModel",
    spots: "Sequence[JudgedSpot]",
    surveys: Sequence[str],
    name: str,
    credit: Sequence[str],
    seed: int,
) -> "SavedModel":
    """The model with a classifier that spares what the surveys' rules call urgent."""
    from bladeray.models.scn.network import NO_DEFECT
    from bladeray.records.destination import open_survey
    from bladeray.report.rules import URGENT_SEVERITY, Facts, rules_for
    from bladeray.training.scn.spots import train_on_spots

    urgent = [
        label
        for rules in map(rules_for, map(open_survey, surveys))
        for label in model.card.classes
        if rules.grade(Facts(label)).severity >= URGENT_SEVERITY
    ]
    saved = train_on_spots(model, spots, name=name, credit=credit, seed=seed, urgent_classes=urgent)
    training = saved.card.training["review"]
    counts = {
        "rejected" if label == NO_DEFECT else label: count
        for label, count in training["spots"].items()
    }
    listed = ", ".join(f"{count} {label}" for label, count in counts.items())
    earlier = training["from_earlier_reviews"]
    typer.echo(f"Learnt from {listed}" + f" ({earlier} from earlier reviews)" * bool(earlier))
    if left_open := training["left_open"]:
        typer.echo(
            f"{left_open} open finding(s) count as true: their look-alikes are not dismissed"
        )
    _print_review_scores(saved.card.scores["review"])
    if unsure := sorted(training["spots"].keys() - {NO_DEFECT, *saved.card.named_classes}):
        typer.echo(f"Named too seldom for a report to say that it checked for: {', '.join(unsure)}")
    return saved


def _print_review_scores(scores: dict[str, Any]) -> None:
    cleared = scores["dismissed"] - scores["dismissed_wrongly"]
    for line in (
        "On {groups} {set_aside_by}s, each set aside in turn:",
        "  accuracy {accuracy:.3f}, against {accuracy_as_found:.3f} before learning",
        "  dismissed {cleared} of {rejected} rejected findings, and {dismissed_wrongly} of "
        "{standing} that were confirmed or open",
        "  named {named} ({named_wrongly} wrongly)",
    ):
        typer.echo(line.format(**scores, cleared=cleared))
    if scores["accuracy"] <= scores["accuracy_as_found"]:
        typer.echo("Naming and dismissing gain nothing yet: review more first.", err=True)
    if scores["set_aside_by"] == "photo":
        typer.echo("All verdicts are on one turbine, so expect less on others.", err=True)
