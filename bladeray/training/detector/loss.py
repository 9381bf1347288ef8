"""YOLOv8's loss, for photos in which only some classes were labelled, over several workers."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor
from ultralytics.nn.modules import Detect
from ultralytics.utils.loss import BboxLoss
from ultralytics.utils.tal import TaskAlignedAssigner, dist2bbox, make_anchors

from bladeray.training.detector.samples.batches import Batch
from bladeray.training.detector.samples.sample import CELL_PX

LOSS_PARTS = {"box_loss": 7.5, "class_loss": 0.5, "distribution_loss": 1.5}


@torch.no_grad()
def start_with_small_boxes(head: Detect) -> None:
    """An untrained head proposes boxes of 120 px and more. The assigner weighs a label by its
    overlap with them to the sixth power, so a 13 px hole would at first teach nothing at all."""
    for branch, slope in zip(head.cv2, (0.7, 0.4, 0.2), strict=True):
        branch.get_parameter("2.bias").copy_(-slope * torch.arange(head.reg_max).repeat(4))


class DetectionLoss:
    def __init__(self, head: Detect) -> None:
        self.strides, self.bins = head.stride, head.reg_max
        self.assigner = TaskAlignedAssigner(10, head.nc, 0.5, 6.0, stride=self.strides.tolist())
        self.box_loss = BboxLoss(self.bins)

    def __call__(self, output: dict[str, Tensor], batch: Batch) -> Tensor:
        """The weighted parts. Their mean over workers is the loss of the joined batch."""
        sides, logits = (output[name].float().transpose(1, 2) for name in ("boxes", "scores"))
        device = logits.device
        anchors, strides = make_anchors([x[:, :0].float() for x in output["feats"]], self.strides)
        bins = torch.arange(self.bins, dtype=torch.float32, device=device)
        boxes = dist2bbox(sides.unflatten(2, (4, -1)).softmax(3) @ bins, anchors, xywh=False)
        class_ids, true_boxes_px = batch.labels.to(device).split((1, 4), dim=2)
        _, target_boxes_px, targets, foreground, _ = self.assigner(
            logits.detach().sigmoid(),
            boxes.detach() * strides,
            anchors * strides,
            class_ids,
            true_boxes_px,
            true_boxes_px.sum(2, keepdim=True) > 0,
        )
        columns, rows = (anchors * strides // CELL_PX).long().T
        counted = batch.checked.to(device)[:, rows, columns] | (targets > 0)
        total = _mean_over_workers(targets.sum())
        class_loss = F.binary_cross_entropy_with_logits(
            logits, targets.float(), counted.float(), reduction="sum"
        )
        box_loss, distribution_loss = self.box_loss(
            sides,
            boxes,
            anchors,
            target_boxes_px / strides,
            targets,
            total,
            foreground.bool(),
            imgsz=total.new_tensor(batch.pixels.shape[1:3]),
            stride=strides,
        )
        parts = torch.stack([box_loss, class_loss / total, distribution_loss])
        return parts * parts.new_tensor(list(LOSS_PARTS.values()))


def _mean_over_workers(total: Tensor) -> Tensor:
    if not dist.is_initialized():
        return total.clamp(min=1)
    dist.all_reduce(total)
    return total.clamp(min=1) / dist.get_world_size()
