"""What `bladeray export model` writes of a cascade."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bladeray.inspection.export import ExportedNetwork
from bladeray.models.card import View
from bladeray.models.cascade.folder import CROP_PX, TILE_VIEW, CascadeModel
from bladeray.models.folder import SavedModel


class _PatchClassifier(nn.Module):
    """The embedder and the classifier in one graph that takes only the crop.

    The classifier is linear up to its hidden layer, so each patch's share of that layer can be
    given apart, and a caller averages those of a region's patches.
    """

    def __init__(self, model: CascadeModel) -> None:
        super().__init__()
        classifier = model.classifier
        self.embedder = model.embedder()
        weights = classifier.projection @ classifier.hidden_weights
        self.weights = nn.Parameter(torch.tensor(weights))
        self.biases = nn.Parameter(
            torch.tensor(classifier.hidden_biases - classifier.mean @ weights)
        )

    def forward(self, crops: Tensor) -> Tensor:
        class_token, patches = self.embedder(crops)
        own, shared = self.weights[class_token.shape[1] :], self.weights[: class_token.shape[1]]
        return F.linear(patches, own.T) + (class_token @ shared + self.biases)[:, None]


def cascade_networks(saved: SavedModel) -> list[ExportedNetwork]:
    model = CascadeModel.unpacked(saved)
    labels, classifier = model.architecture.labels, model.classifier
    frame, proposer = model.frame_network(), model.proposer_network().as_probabilities()
    patches = _PatchClassifier(model).eval()
    frame_details = {
        "classes": labels[: model.architecture.frame_labels],
        "parts": ["background", "blade", "tower"],
    }
    output_layer = {
        "classes": labels,
        "thresholds": saved.card.thresholds,
        "output_weights": classifier.output_weights.tolist(),
        "output_biases": classifier.output_biases.tolist(),
    }
    return [
        ExportedNetwork(
            "frame.onnx",
            saved.card.view,
            frame,
            frame,
            ["parts", "labels", "dirt", "presence", "reach"],
            frame_details,
        ),
        ExportedNetwork(
            "proposer.onnx", TILE_VIEW, proposer, proposer, ["labels"], {"classes": labels}
        ),
        ExportedNetwork(
            "classifier.onnx", View(input_px=CROP_PX), patches, patches, ["hidden"], output_layer
        ),
    ]
