"""One copy of one model, in a Ray Serve replica."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, TypeVar

from ray import serve
from ray.serve import metrics

from bladeray.distributed.gpus import take_share_of_cores
from bladeray.distributed.ray_internals import listen_on_the_nodes_address
from bladeray.errors import UnreadablePhotoError
from bladeray.inspection.inspector import Inspector, Prepared
from bladeray.inspection.result import Inspection
from bladeray.inspection.runtime.onnx.network import on_one_core
from bladeray.photo.decode import open_photo
from bladeray.photo.sample import sample_jpeg
from bladeray.report.rules import Rules
from bladeray.serving.answer import Answer, ReplyFormat, answer_for
from bladeray.serving.api import ModelUnavailableError
from bladeray.serving.drawing import upright_jpeg

MAX_BATCH = 8

Result = TypeVar("Result")


class Replica:
    """Each photo is decoded before it meets any other, so a bad one fails alone.

    A GPU takes photos in batches. A CPU gains nothing from that: there a lone photo gets every
    core, and under load each photo gets one, which inspects an eighth more of them.
    """

    def __init__(
        self, load: Callable[..., Inspector[Any]], device: str, threads: int, rules: Rules
    ) -> None:
        listen_on_the_nodes_address()
        self._on_gpu = device == "cuda"
        if self._on_gpu:
            take_share_of_cores()
        self._inspector = load(device=device, threads=threads)
        self._cores = ThreadPoolExecutor(threads)
        self._rules = rules
        self._in_hand = 0
        self._fault: Exception | None = None
        self._photos = metrics.Counter("bladeray_photos", "Photos, by status.", ("status",))
        self._findings = metrics.Counter("bladeray_findings", "Findings, by label.", ("label",))

    async def runtime(self) -> str:
        return self._inspector.runtime

    async def check_health(self) -> None:
        """Serve replaces a replica whose check raises. Only a new process clears a CUDA error."""
        if self._fault:
            raise RuntimeError(f"The model fails on any photo: {self._fault}")

    async def inspect(
        self, content: bytes, format: ReplyFormat
    ) -> Answer | UnreadablePhotoError | ModelUnavailableError:
        """These errors are returned: Serve would log and count a raised one as its own."""
        self._in_hand += 1
        try:
            if format == "upright":
                return await self._on_a_core(lambda: upright_jpeg(open_photo(content)))
            inspection, answer = await self._answered(content, format)
        except UnreadablePhotoError as error:
            self._photos.inc(tags={"status": "unreadable"})
            return type(error)(str(error))
        except Exception:
            if await self._is_sound():
                raise
            return ModelUnavailableError("The model has failed, and is being started again.")
        finally:
            self._in_hand -= 1
        self._photos.inc(tags={"status": inspection.status})
        for finding in inspection.findings:
            self._findings.inc(tags={"label": finding.label})
        return answer

    async def _is_sound(self) -> bool:
        try:
            await self._answered(sample_jpeg(), "json")
        except Exception as error:
            self._fault = error
        return self._fault is None

    async def _answered(self, content: bytes, format: ReplyFormat) -> tuple[Inspection, Answer]:
        if not self._on_gpu:
            return await self._on_a_core(self._answer_singly, content, format)
        prepared = await self._on_a_core(self._inspector.prepare_file, content)
        if isinstance(inspection := await self._inspect_together(prepared), Exception):
            raise inspection
        return inspection, await self._on_a_core(self._answer, prepared, inspection, format)

    async def _on_a_core(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._cores, work, *arguments)

    def _answer_singly(self, content: bytes, format: ReplyFormat) -> tuple[Inspection, Answer]:
        """In one turn on a core. Photos that queued for each step would all end together, and
        the cores would idle until the next ones came."""
        prepared = self._inspector.prepare_file(content)
        with nullcontext() if self._in_hand == 1 else on_one_core():
            (inspection,) = self._inspector.inspect_batch([prepared])
        return inspection, self._answer(prepared, inspection, format)

    def _answer(self, prepared: Prepared, inspection: Inspection, format: ReplyFormat) -> Answer:
        return answer_for(prepared.photo, inspection, self._inspector.card, self._rules, format)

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
