"""Teach a cascade to find more, beside weights that stay as they are.

Any change to those loses some of what they found, and most of all the rare damage that a review
has no example of. What is added here can only make the `added` labels likelier.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from bladeray.models.cascade.classifier import Floats, RegionClassifier
from bladeray.models.cascade.folder import Arrays, CascadeModel, arrays_of
from bladeray.training.cascade.classifier import noisy_batch
from bladeray.training.cascade.optimizing import optimize

_HIDDEN, _STEPS, _RATE = 128, 1000, 5e-3
_SPARSITY = 0.05
"""Keeps the added units at zero wherever the old ones do well enough."""


def with_added_proposer(model: CascadeModel, tuned: Arrays, added: Sequence[int]) -> CascadeModel:
    number = model.architecture.added_proposers
    is_heard = np.isin(range(len(model.architecture.labels)), added).astype(np.float32)
    arrays = {f"added.{number}.{name}": x for name, x in (tuned | {"is_heard": is_heard}).items()}
    architecture = model.architecture.model_copy(update={"added_proposers": number + 1})
    return replace(model, architecture=architecture, proposer=model.proposer | arrays)


def with_added_units(
    start: RegionClassifier,
    codes: Floats,
    label_ids: NDArray[np.int64],
    weights: Floats,
    added: Sequence[int],
) -> RegionClassifier:
    """New hidden units, whose output weights are positive and lead only to the added labels."""
    hidden, output = nn.Linear(codes.shape[1], _HIDDEN), nn.Linear(_HIDDEN, len(added), bias=False)
    to_labels = torch.eye(len(start.output_biases))[added]
    old = {name: torch.tensor(each) for name, each in vars(start).items()}
    examples = torch.tensor(codes), torch.tensor(label_ids), torch.tensor(weights)

    def next_loss() -> Tensor:
        inputs, targets = noisy_batch(*examples)
        old_hidden = (inputs @ old["hidden_weights"] + old["hidden_biases"]).relu()
        logits = old_hidden @ old["output_weights"] + old["output_biases"]
        lift = hidden(inputs).relu() @ output.weight.abs().T @ to_labels
        return F.cross_entropy(logits + lift, targets) + _SPARSITY * lift.sum(1).mean()

    optimize(nn.ModuleList([hidden, output]), next_loss, _STEPS, _RATE, 0.1, lambda _: None)
    arrays = arrays_of(hidden)
    return replace(
        start,
        hidden_weights=np.hstack([start.hidden_weights, arrays["weight"].T]),
        hidden_biases=np.hstack([start.hidden_biases, arrays["bias"]]),
        output_weights=np.vstack([start.output_weights, output.weight.data.abs().T @ to_labels]),
    )
