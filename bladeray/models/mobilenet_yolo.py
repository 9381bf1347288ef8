"""An ImageNet-pretrained CNN under BladeYOLO-n's neck and head, as its pretrained rival."""

from collections.abc import Sequence

from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from bladeray.models.bladeyolo.architecture import WIDTHS
from bladeray.models.bladeyolo.neck import Neck, detection_head
from bladeray.models.detector import Detector
from bladeray.models.mobilenet import MobileNet


class MobileNetYolo(Detector):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        widths = WIDTHS["n"]
        self.cnn = MobileNet(levels=3)
        self.laterals = nn.ModuleList(
            Conv(channels, widths.fused) for channels in self.cnn.channels
        )
        self.neck, self.head = Neck(widths), detection_head(widths, class_count)

    def pyramid(self, images: Tensor, taps: Sequence[Tensor] | None = None) -> list[Tensor]:
        maps = self.cnn(images)
        return self.neck(*(narrow(x) for narrow, x in zip(self.laterals, maps, strict=True)))
