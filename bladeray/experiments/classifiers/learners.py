"""The classifiers that are compared. Each learns from features, class ids and groups."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from bladeray.datasets.groups import assign_folds
from bladeray.training.scn.fit import FOLDS, fit_scn
from bladeray.training.scn.growth import grow

Array = NDArray[Any]
Predictor = Callable[[Array], Array]
Learner = Callable[[Array, Array, list[str], int], Predictor]

_PAPERS_NODES = 500


def _scn(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    scn = fit_scn(features, class_ids, groups, class_ids.max() + 1, seed).scn
    return lambda unseen: scn.scores(unseen).argmax(axis=1)


def _papers_scn(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    """No ridge penalty and no scaling of the inputs."""
    targets, random = np.eye(class_ids.max() + 1)[class_ids], np.random.default_rng(seed)
    weights = np.ones(len(targets))
    growth = grow(features, targets, weights, max_nodes=_PAPERS_NODES, ridge=0, random=random)
    return lambda unseen: growth.first(_PAPERS_NODES).scores(unseen).argmax(axis=1)


def _knn(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    return KNeighborsClassifier(min(5, len(features))).fit(features, class_ids).predict


def _svm(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    return SVC(kernel="linear").fit(features, class_ids).predict


def _tuned_svm(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    """Its penalty is chosen on the same inner folds as the SCN's settings."""
    folds = PredefinedSplit(assign_folds(groups, FOLDS, seed))
    search = GridSearchCV(LinearSVC(random_state=seed), {"C": np.logspace(-4, 0, 5)}, cv=folds)
    # The weakest penalty may stop short of its optimum. It is then scored as it stands.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return search.fit(features, class_ids).predict


def _forest(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    return RandomForestClassifier(random_state=seed).fit(features, class_ids).predict


def _rvfl(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    """Random nodes that nothing supervises, beside direct links, under a ridge regression."""
    width, random = features.shape[1], np.random.default_rng(seed)
    weights = random.uniform(-1, 1, (width, _PAPERS_NODES)) / np.sqrt(width)
    biases = random.uniform(-1, 1, _PAPERS_NODES)
    network = make_pipeline(
        StandardScaler(),
        FunctionTransformer(lambda inputs: np.hstack([inputs, expit(inputs @ weights + biases)])),
        StandardScaler(),
        RidgeClassifierCV(np.logspace(0, 4, 5)),
    )
    return network.fit(features, class_ids).predict


def _kmeans(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    """A cluster for each class, which then takes the commonest label among its members."""
    clusters = KMeans(len({*class_ids}), n_init=10, random_state=seed).fit(features)
    votes = np.zeros((clusters.n_clusters, class_ids.max() + 1), int)
    np.add.at(votes, (clusters.labels_, class_ids), 1)
    return lambda unseen: votes.argmax(axis=1)[clusters.predict(unseen)]


def _commonest(features: Array, class_ids: Array, groups: list[str], seed: int) -> Predictor:
    return lambda unseen: np.full(len(unseen), np.bincount(class_ids).argmax())


CLASSIFIERS: dict[str, tuple[str, Learner]] = {
    "scn": ("SCN", _scn),
    "paper-scn": ("SCN as the paper sets it", _papers_scn),
    "knn": ("5 nearest neighbours", _knn),
    "svm": ("Linear SVM", _svm),
    "tuned-svm": ("Linear SVM, penalty tuned", _tuned_svm),
    "forest": ("Random forest", _forest),
    "rvfl": ("RVFL", _rvfl),
    "kmeans": ("k-means", _kmeans),
    "commonest": ("Always the commonest class", _commonest),
}
"""By the name that users type: a title, and how it learns."""
