"""An inspector with no network, steered by a photo's size. Run as a module, it serves itself."""

import io
import os
import sys
import time
from functools import partial

from PIL import Image

from bladeray.errors import BladerayError
from bladeray.inspection.inspector import Inspector, Prepared
from bladeray.inspection.result import Finding, Inspection
from bladeray.models.card import ModelCard, View

NO_BLADE, FAILS, CRASHES, SLOW = (31, 31), (32, 32), (33, 33), (34, 34)
OUTLINED, WITH_A_SPECK, POISONS = (640, 400), (4000, 3000), (35, 35)


def card_named(name):
    return ModelCard(name=name, kind="scn", classes=("crack", "<b>oil</b>"), view=View(input_px=8))


def photo_of(size=(200, 100), kind="JPEG", **options):
    file = io.BytesIO()
    Image.new("RGB", size, "grey").save(file, kind, **options)
    return file.getvalue()


class StandIn(Inspector):
    runtime = "no device"
    is_poisoned = False

    def __init__(self, saved, **_):
        self.card = saved.card
        if self.card.name == "broken":
            raise BladerayError("its weights are missing")

    def prepare(self, photo):
        photo.pixels()
        return Prepared(photo)

    def inspect_batch(self, batch):
        return [self._inspect(each.photo, len(batch)) for each in batch]

    def _inspect(self, photo, batch_size):
        size = width, height = photo.width_px, photo.height_px
        self.is_poisoned |= size == POISONS
        if self.is_poisoned:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if size == FAILS:
            raise ValueError("the network failed")
        if size == CRASHES:
            os._exit(1)
        if size == SLOW:
            time.sleep(0.05)
        if size == NO_BLADE:
            return Inspection("no_blade", *size, photo.camera)
        box = (width / 4, height / 2, width / 2, height * 0.75)
        outline = (box[:2], box[2:], (box[0], box[3])) if size == OUTLINED else None
        finding = Finding("<b>oil</b>", 1 / batch_size, *box, self.card.name, outline)
        speck = Finding("unusual", 0.6, 3000, 1000, 3010, 1010, self.card.name)
        findings = (finding, speck) if size == WITH_A_SPECK else (finding,)
        return Inspection("inspected", *size, photo.camera, findings)


if __name__ == "__main__":
    from bladeray.distributed.cluster import ray_cluster
    from bladeray.distributed.endpoint.deployments import EndpointSettings
    from bladeray.distributed.endpoint.server import run_endpoint

    settings = EndpointSettings(models=sys.argv[1:], device="cuda")
    # One declared GPU, which the models must share.
    with ray_cluster(num_gpus=1):
        run_endpoint(settings, "127.0.0.1", 0, partial(print, flush=True), StandIn)
