"""A trained YOLO head, rebuilt for inspection at one input size."""

import warnings
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect


class InferenceHead(nn.Module):
    """Gives what `head` gives, with boxes decoded in float32: bfloat16 is 4 px coarse at 640.

    With a `lowest_score`, a level's boxes are computed only if some score there reaches it, and
    are zeros otherwise. Most tiles show nothing, and boxes are a third of a small network's work.
    The test is made on the host and for one image, so it suits a CPU's graph only.
    """

    def __init__(self, head: Detect, input_px: int, lowest_score: float | None = None) -> None:
        super().__init__()
        self.classes, self.lowest_score = head.cv3, lowest_score
        levels = zip(head.cv2, head.stride.int().tolist(), strict=True)
        boxes = [_Boxes(branch, head.reg_max, input_px // px, px) for branch, px in levels]
        self.boxes = nn.ModuleList(boxes)
        self.boxes_if = [*map(_if_needed, boxes)] if lowest_score is not None else []

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[Tensor]:
        levels = []
        for level, features in enumerate(pyramid):
            scores = self.classes[level](features).float().flatten(2).sigmoid()
            if self.lowest_score is None:
                boxes = self.boxes[level](features)
            else:
                boxes = self.boxes_if[level](features, scores.max() >= self.lowest_score)
            levels.append(torch.cat([boxes, scores], dim=1))
        return (torch.cat(levels, dim=2),)


class _Boxes(nn.Module):
    """Batch x (x, y, width, height) x cells, in pixels."""

    distances: Tensor
    centres: Tensor

    def __init__(self, branch: nn.Module, bins: int, side: int, stride_px: int) -> None:
        super().__init__()
        self.branch, self.bins, self.side, self.stride_px = branch, bins, side, stride_px
        rows, columns = torch.meshgrid(*[torch.arange(side) + 0.5] * 2, indexing="ij")
        self.register_buffer("centres", torch.stack([columns, rows]).flatten(1))
        self.register_buffer("distances", torch.arange(float(bins))[:, None])

    def forward(self, features: Tensor) -> Tensor:
        logits = self.branch(features).float().reshape(-1, 4, self.bins, self.side**2)
        if self.bins == 1:  # YOLO26 gives each distance itself.
            sides = logits[:, :, 0]
        else:
            # ONNX Runtime's own softmax takes ten times as long over so short an axis.
            weights = (logits - logits.amax(2, keepdim=True)).exp()
            sides = (weights * self.distances).sum(2) / weights.sum(2)
        near, far = sides.split(2, dim=1)
        return torch.cat([self.centres + (far - near) / 2, near + far], dim=1) * self.stride_px


def _if_needed(boxes: _Boxes) -> Callable[[Tensor, Tensor], Tensor]:
    """A script, because a trace would record one side of the test and forget the other."""
    boxes.eval().requires_grad_(False)
    example = torch.zeros(1, next(boxes.parameters()).shape[1], boxes.side, boxes.side)
    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(lambda features: boxes(features), example, check_trace=False)

        def decide(features: Tensor, needed: Tensor) -> Tensor:
            if bool(needed):
                return traced(features)
            return features[:, :4].flatten(2) * 0

        return torch.jit.script(decide)
