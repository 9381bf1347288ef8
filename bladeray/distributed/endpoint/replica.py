"""One copy of one model, in a Ray Serve replica."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from ray import serve
from ray.serve import metrics

from bladeray.distributed.ray_internals import listen_on_the_nodes_address
from bladeray.errors import UnreadablePhotoError
from bladeray.inspection.inspector import Inspector, Prepared
from bladeray.inspection.result import Inspection
from bladeray.serving.drawing import drawn_jpeg
from bladeray.serving.schema import Answer

MAX_BATCH = 8


class Replica:
    """Each photo is decoded before it meets any other, so a bad one fails alone.

    A GPU takes photos in batches. A CPU gains nothing from that: there a lone photo gets every
    core, and under load each photo gets one, which inspects a quarter more of them.
    """

    def __init__(self, load: Callable[..., Inspector[Any]], device: str, threads: int) -> None:
        listen_on_the_nodes_address()
        self._on_gpu = device == "cuda"
        self._inspector = self._on_one_core = load(device=device, threads=threads)
        if threads > 1 and not self._on_gpu:
            self._on_one_core = load(device=device, threads=1)
        self._cores = ThreadPoolExecutor(threads)
        self._in_hand = 0
        self._photos = metrics.Counter("bladeray_photos", "Photos, by status.", ("status",))
        self._findings = metrics.Counter("bladeray_findings", "Findings, by label.", ("label",))

    async def runtime(self) -> str:
        return self._inspector.runtime

    async def inspect(self, content: bytes, draw: bool) -> Answer | UnreadablePhotoError:
        """A bad photo's error is returned: Serve would log and count a raised one as its own."""
        on_a_core = partial(asyncio.get_running_loop().run_in_executor, self._cores)
        self._in_hand += 1
        try:
            prepared = await on_a_core(self._inspector.prepare_file, content)
            if self._on_gpu:
                inspection = await self._inspect_together(prepared)
            else:
                inspection = await on_a_core(self._inspect_singly, prepared)
            if isinstance(inspection, Exception):
                raise inspection
            drawn = await on_a_core(drawn_jpeg, prepared.photo, inspection) if draw else None
        except UnreadablePhotoError as error:
            self._photos.inc(tags={"status": "unreadable"})
            return type(error)(str(error))
        finally:
            self._in_hand -= 1
        self._photos.inc(tags={"status": inspection.status})
        for finding in inspection.findings:
            self._findings.inc(tags={"label": finding.label})
        return Answer(inspection, drawn)

    def _inspect_singly(self, prepared: Prepared) -> Inspection:
        inspector = self._inspector if self._in_hand == 1 else self._on_one_core
        return inspector.inspect_batch([prepared])[0]

    # A batch is whatever arrived while the last one ran, so a lone request never waits.
    @serve.batch(max_batch_size=MAX_BATCH, batch_wait_timeout_s=0)
    async def _inspect_together(self, batch: list[Prepared]) -> list[Inspection | Exception]:
        return await asyncio.to_thread(inspect_apart_on_failure, self._inspector, batch)


def inspect_apart_on_failure(
    inspector: Inspector[Any], batch: list[Prepared]
) -> list[Inspection | Exception]:
    """Halving a batch that failed finds the photo at fault, and also fits a GPU that was full."""
    try:
        return list(inspector.inspect_batch(batch))
    except Exception as error:
        if len(batch) == 1:
            return [error]
    halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
    return [each for half in halves for each in inspect_apart_on_failure(inspector, half)]
