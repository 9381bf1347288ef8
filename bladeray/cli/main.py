"""The `bladeray` command. Command modules import their work when called, so help is instant."""

import sys
from collections.abc import Sequence

import typer

from bladeray.cli.compare import compare
from bladeray.cli.dataset import check, split
from bladeray.cli.demo import demo
from bladeray.cli.doctor import doctor
from bladeray.cli.evaluate import evaluate
from bladeray.cli.experiments import classifiers, heatmap, size
from bladeray.cli.export_labels import export_labels
from bladeray.cli.export_model import export_model
from bladeray.cli.export_report import export_pdf, export_report
from bladeray.cli.import_labels import import_labels
from bladeray.cli.report import report
from bladeray.cli.review import review
from bladeray.cli.serve import serve
from bladeray.cli.survey import survey
from bladeray.cli.sweep import sweep
from bladeray.cli.train import DETECTORS, train_detector
from bladeray.cli.train_cascade import train_cascade
from bladeray.cli.train_mask import train_blade_mask
from bladeray.cli.train_scn import train_scn
from bladeray.errors import BladerayError, UsageError

app = typer.Typer(
    help="Find damage on wind-turbine blades in drone photos.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, survey, report, review, compare, evaluate, sweep, serve, doctor):
    app.command()(command)

train = typer.Typer(help="Train a model on labelled photos.", no_args_is_help=True)
app.add_typer(train, name="train")
train.command("cascade")(train_cascade)
for kind, summary in DETECTORS.items():
    train.command(kind, help=summary)(train_detector)
train.command("blade-mask")(train_blade_mask)
train.command("scn")(train_scn)

dataset = typer.Typer(help="Check and split labelled photos.", no_args_is_help=True)
app.add_typer(dataset, name="dataset")
dataset.command()(check)
dataset.command()(split)

experiment = typer.Typer(help="The papers' measurements and pictures.", no_args_is_help=True)
app.add_typer(experiment, name="experiment")
experiment.command()(size)
experiment.command()(heatmap)
experiment.command()(classifiers)

export = typer.Typer(help="Write a report to send, or a model or labels.", no_args_is_help=True)
app.add_typer(export, name="export")
export.command("pdf")(export_pdf)
export.command("report")(export_report)
export.command("model")(export_model)
export.command("labels")(export_labels)

import_ = typer.Typer(help="Bring in what was made in other tools.", no_args_is_help=True)
app.add_typer(import_, name="import")
import_.command("labels")(import_labels)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments)
    except BladerayError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
