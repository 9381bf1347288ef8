"""The features that are compared, all taken from the same crops."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from bladeray.datasets.examples import decoded
from bladeray.datasets.labels import LabelledPhoto
from bladeray.inspection.boxes import areas
from bladeray.inspection.network_io import resized
from bladeray.inspection.runtime.backend import Device, compile_network
from bladeray.inspection.scn.blade_crops import CropEmbedder, Localizer, whole_frame
from bladeray.models.backbone import DINOV2, IMAGENET_MEAN, IMAGENET_STD, reference_to
from bladeray.photo.decode import Pixels
from bladeray.training.scn.blades import CROP_PX

if TYPE_CHECKING:
    from torch import nn

Features = NDArray[np.float32]
FEATURES = {"dinov2": "DINOv2", "resnet18": "ResNet-18", "resnet50": "ResNet-50", "pca": "PCA"}

_PCA_SIDE_PX, _PCA_COMPONENTS = 32, 100


def extract(
    photos: Iterable[LabelledPhoto],
    names: Sequence[str],
    localizer: Localizer | None,
    device: Device,
) -> tuple[dict[tuple[str, bool], Features], int]:
    """A row per photo, by features and whether localized; and how many photos showed no blade.

    Such a photo stays whole, so that both arms are scored on the same photos.
    """
    embedder = CropEmbedder(reference_to(DINOV2), CROP_PX, device, None)
    extractors = {name: _extractor(name, embedder, device) for name in names}
    arms = (True, False) if localizer else (False,)
    rows: dict[tuple[str, bool], list[Features]] = {(x, arm): [] for x in names for arm in arms}
    without_blade = 0
    for example in photos:
        photo = decoded(example)
        boxes = whole_frame(photo)
        if localizer:
            (blades,) = localizer.locate([localizer.prepare(photo)])
            without_blade += not len(blades)
            boxes = np.vstack([blades[areas(blades).argmax()] if len(blades) else boxes, boxes])
        for arm, crop in zip(arms, embedder.crops(photo, boxes), strict=True):
            for name, extractor in extractors.items():
                rows[name, arm].append(extractor(crop))
    return {key: np.stack(each) for key, each in rows.items()}, without_blade


def fitted_on(name: str, features: Features, seen: NDArray[np.bool_]) -> Features:
    """Principal components are learnt, so they too must not see the fold that is scored."""
    if name != "pca":
        return features
    components = PCA(min(_PCA_COMPONENTS, seen.sum() - 1), random_state=0).fit(features[seen])
    return components.transform(features)


def _extractor(name: str, embedder: CropEmbedder, device: Device) -> Callable[[Pixels], Features]:
    if name == "pca":
        return lambda crop: np.divide(
            resized(crop, _PCA_SIDE_PX, _PCA_SIDE_PX), 255, dtype="f4"
        ).ravel()
    if name == "dinov2":
        return lambda crop: embedder.embed([crop])[0]
    reference = reference_to(f"{name}.a1_in1k")

    def build() -> "nn.Module":
        from torch import nn
        from torchvision.transforms import Normalize

        from bladeray.models.backbone import load_backbone
        from bladeray.models.embedder import FromPixels

        resnet = load_backbone(reference, num_classes=0)
        return FromPixels(nn.Sequential(Normalize(IMAGENET_MEAN, IMAGENET_STD), resnet))

    network = compile_network(build, CROP_PX, device, None, f"pooled {reference.sha256}")
    return lambda crop: network([crop])[0][0]
