"""Scores ViT patches by how unlike ordinary blade they are, in a few matrix products."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bladeray.errors import BladerayError
from bladeray.models.bladeyolo.network import BladeYolo
from bladeray.models.folder import SavedModel


class Bank(nn.Module):
    """Distance to the nearest ordinary patch, plus a critic of the way in which a patch differs.

    Distance alone is as large for a new light or landscape as for a crack. The critic has learnt
    which differences a marred surface makes.
    """

    entries: Tensor
    """Ordinary patches, as unit vectors."""
    distance_weight: Tensor

    def __init__(self, channels: int, features: int, entries: int, critic_nodes: int) -> None:
        super().__init__()
        self.whiten = nn.Linear(channels, features)
        self.critic = nn.Sequential(
            nn.Linear(channels, critic_nodes), nn.GELU(), nn.Linear(critic_nodes, 1)
        )
        self.register_buffer("entries", torch.zeros(entries, features))
        self.register_buffer("distance_weight", torch.zeros(()))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """For tokens of ... x channels: scores, which are unusual above 0, and features."""
        features = self.whiten(tokens)
        distances = 1 - (F.normalize(features, dim=-1) @ self.entries.T).amax(dim=-1)
        return self.critic(tokens)[..., 0] + self.distance_weight * distances, features


class ScoringDetector(nn.Module):
    """A detector and a bank that share one pass of the ViT."""

    def __init__(self, detector: BladeYolo, bank: Bank) -> None:
        super().__init__()
        self.detector, self.bank = detector, bank

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The detector's predictions, then each patch's score and its features."""
        taps = self.detector.taps(images)
        tokens = torch.cat([tap.permute(0, 2, 3, 1) for tap in taps], dim=-1)
        return self.detector(images, taps), *self.bank(tokens)


def load_bank(saved: SavedModel) -> Bank:
    try:
        bank = Bank(**saved.card.architecture)
        bank.load_state_dict(saved.tensors())
    except (RuntimeError, TypeError):
        raise BladerayError(f"The weights of {saved.card.name} do not fit its model.json") from None
    return bank.eval()
