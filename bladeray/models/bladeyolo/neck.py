"""YOLOv12's neck and head, from ultralytics' blocks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from ultralytics.nn.modules import A2C2f, C3k2, Conv, Detect

from bladeray.models.bladeyolo.architecture import Widths


class Neck(nn.Module):
    """Top-down, then bottom-up, with no attention."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        fused, (p3, p4, p5), repeats = widths.fused, widths.neck, widths.neck_repeats
        self.down_to_p4 = _merge(2 * fused, p4, repeats)
        self.down_to_p3 = _merge(p4 + fused, p3, repeats)
        self.shrink_p3, self.shrink_p4 = Conv(p3, p3, 3, 2), Conv(p4, p4, 3, 2)
        self.up_to_p4 = _merge(p3 + p4, p4, repeats)
        self.up_to_p5 = C3k2(p4 + fused, p5, repeats, c3k=True)

    def forward(self, f3: Tensor, f4: Tensor, f5: Tensor) -> list[Tensor]:
        middle = self.down_to_p4(torch.cat([F.interpolate(f5, scale_factor=2), f4], 1))
        p3 = self.down_to_p3(torch.cat([F.interpolate(middle, scale_factor=2), f3], 1))
        p4 = self.up_to_p4(torch.cat([self.shrink_p3(p3), middle], 1))
        return [p3, p4, self.up_to_p5(torch.cat([self.shrink_p4(p4), f5], 1))]


def _merge(inputs: int, outputs: int, repeats: int) -> A2C2f:
    hidden = max(outputs // 2, 32)  # The narrowest that A2C2f accepts.
    return A2C2f(inputs, outputs, repeats, a2=False, e=hidden / outputs)


class _DepthwiseDetect(Detect):
    # Building a YOLOv5 or v8 sets this on Detect itself, for the rest of the process.
    legacy = False


def detection_head(widths: Widths, classes: int) -> Detect:
    head = _DepthwiseDetect(classes, ch=widths.neck)
    # Detect never narrows its box branch below 64 channels, which would be most of size n's work.
    narrow = widths.box_branch
    head.cv2 = nn.ModuleList(
        nn.Sequential(
            Conv(channels, narrow, 3),
            Conv(narrow, narrow, 3),
            nn.Conv2d(narrow, 4 * head.reg_max, 1),
        )
        for channels in widths.neck
    )
    head.stride = torch.tensor([8.0, 16.0, 32.0])
    head.bias_init()
    return head
