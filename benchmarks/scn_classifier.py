"""The SCN beside other classifiers, on the same embeddings and the same four grouped folds.

python benchmarks/scn_classifier.py DATA/spots
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import typer
from numpy.typing import NDArray
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

from bladeray.datasets.groups import assign_folds
from bladeray.inspection.blade_crops import CropEmbedder
from bladeray.models.backbone import DINOV2, reference_to
from bladeray.training.scn_examples import read_examples
from bladeray.training.scn_fit import FOLDS, fit_scn
from bladeray.training.scn_growth import grow
from bladeray.training.scn_scores import calibration_scores, label_scores
from bladeray.training.scn_training import CROP_PX, embed_crops

Array = NDArray[Any]
Predictor = Callable[[Array], Array]


def paper_scn(features: Array, class_ids: Array, groups: Array) -> Predictor:
    """500 nodes, no ridge penalty and no scaling of the inputs."""
    targets, random = np.eye(class_ids.max() + 1)[class_ids], np.random.default_rng(0)
    growth = grow(features, targets, np.ones(len(targets)), max_nodes=500, ridge=0, random=random)
    return lambda unseen: growth.first(500).scores(unseen).argmax(axis=1)


def tuned_svm(features: Array, class_ids: Array, groups: Array) -> Predictor:
    """Its penalty is chosen on the same inner folds as the SCN's settings."""
    folds = PredefinedSplit(assign_folds(groups.tolist(), FOLDS))
    search = GridSearchCV(LinearSVC(random_state=0), {"C": np.logspace(-4, 0, 5)}, cv=folds)
    return search.fit(features, class_ids).predict


PEERS: dict[str, Callable[[Array, Array, Array], Predictor]] = {
    "SCN as the paper sets it": paper_scn,
    "Linear SVM (LinearSVC)": lambda x, y, _: LinearSVC(random_state=0).fit(x, y).predict,
    "Linear SVM (SVC)": lambda x, y, _: SVC(kernel="linear").fit(x, y).predict,
    "Linear SVM, C tuned": tuned_svm,
    "5 nearest neighbours": lambda x, y, _: KNeighborsClassifier(5).fit(x, y).predict,
}


def compare(features: Array, labels: Array, groups: Array, seed: int) -> None:
    classes, class_ids = np.unique(labels, return_inverse=True)
    folds = np.array(assign_folds(groups.tolist(), FOLDS))
    splits = [(folds != fold, folds == fold) for fold in range(FOLDS)]

    def report(name: str, predicted: Array, more: object = "") -> None:
        scores = label_scores(labels.tolist(), classes[predicted].tolist())
        print(f"{name:26} accuracy {scores['accuracy']:.3f}", end="  ")
        print(f"macro-F1 {scores['macro_f1']:.3f}  {more}", flush=True)

    probabilities = np.zeros((len(labels), len(classes)))
    for seen, unseen in splits:
        scn = fit_scn(features[seen], class_ids[seen], [*groups[seen]], len(classes), seed).scn
        probabilities[unseen] = scn.probabilities(scn.scores(features[unseen]))
    report("SCN", probabilities.argmax(axis=1), calibration_scores(probabilities, class_ids))
    for name, fit in PEERS.items():
        predicted = np.zeros_like(class_ids)
        for seen, unseen in splits:
            predicted[unseen] = fit(features[seen], class_ids[seen], groups[seen])(features[unseen])
        report(name, predicted)


def main(data: str, seed: int = 0) -> None:
    embedder = CropEmbedder(reference_to(DINOV2), CROP_PX, "cpu", None)
    crops = embed_crops(read_examples(data), None, embedder)
    compare(np.array(crops.features), np.array(crops.labels), np.array(crops.groups), seed)


if __name__ == "__main__":
    typer.run(main)
