"""The few operations that are CUDA's own."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import torch
from numpy.typing import NDArray
from torch import Tensor
from torchvision.io import ImageReadMode, decode_jpeg

from bladeray.inspection.gpu import SHARE_VARIABLE

Step = Callable[[Tensor], list[Tensor]]

_RESERVED_PRIORITY, _STREAMS_PER_PRIORITY = -1, 32
_reserved: WeakValueDictionary[int, torch.cuda.Stream] = WeakValueDictionary()
_reserving = threading.Lock()


def trial_failure() -> str | None:
    """`is_available` is also true of a GPU for which this PyTorch has no kernels."""
    try:
        ones = torch.ones(8, 8, device="cuda")
        (ones @ ones).sum().item()
    except Exception as error:  # PyTorch raises several unrelated types here.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return (
            f"{cause}. PyTorch {torch.__version__} is built for CUDA {torch.version.cuda}: update "
            "the driver (CUDA 13 needs 580), or install a PyTorch that suits this GPU and driver"
        )
    return None


def memory_bytes() -> int:
    return torch.cuda.get_device_properties(0).total_memory


class Gpu:
    resizing_type = torch.float16
    """It holds every grey level, and is several times as fast as float32."""

    def __init__(self) -> None:
        self.device = torch.device("cuda", torch.cuda.current_device())
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        self.half = torch.bfloat16 if native else torch.float16
        precision = str(self.half).removeprefix("torch.")
        self.description = f"{torch.cuda.get_device_name()}, PyTorch in {precision}"
        self._thread = threading.local()
        warnings.filterwarnings("ignore", "The image decoding and encoding capabilities")

    @classmethod
    def current(cls) -> "Gpu":
        return cls()

    @contextmanager
    def beside_the_networks(self, unshared: bool = False) -> Iterator[None]:
        """Work on this thread's stream, so that it overlaps theirs. It is done on leaving.

        Threads may share a stream, unless a thread's first call asks for an `unshared` one.
        """
        if not hasattr(self._thread, "stream"):
            self._thread.stream = self._reserve() if unshared else torch.cuda.Stream(self.device)
        with torch.cuda.stream(self._thread.stream):
            try:
                yield
            finally:
                self._wait_for_stream()

    def upload(self, tensor: Tensor) -> Tensor:
        """Through pinned memory, without which a copy waits for all earlier work."""
        return tensor.pin_memory().to(self.device, non_blocking=True)

    def download(self, tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
        """Into pinned memory, which takes no work from a core."""
        copies = [each.to("cpu", non_blocking=True) for each in tensors]
        self._wait_for_stream()
        return [each.numpy() for each in copies]

    def decode_jpegs(self, files: Sequence[Tensor]) -> list[Tensor]:
        """With nvJPEG, each to RGB x height x width. Call it on an idle, unshared stream.

        It writes into that stream's freed memory without waiting for the stream's work:
        https://github.com/pytorch/vision/pull/9606
        """
        return decode_jpeg(list(files), ImageReadMode.RGB, self.device)

    def free_bytes(self) -> int:
        """Within this worker's share, since those that share a GPU all load at the same time."""
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(self.device)
        share = int(total * float(os.environ.get(SHARE_VARIABLE, "1")))
        return min(free, share - torch.cuda.memory_reserved(self.device))

    def peak_bytes(self, work: Callable[[], object]) -> int:
        torch.cuda.reset_peak_memory_stats(self.device)
        before = torch.cuda.memory_allocated(self.device)
        work()
        return torch.cuda.max_memory_allocated(self.device) - before

    def compile(self, step: Step, inputs: Sequence[Tensor]) -> list[Callable[[], list[Tensor]]]:
        """For each input, a CUDA graph of `step` on whatever that tensor then holds.

        A replay launches a network's hundreds of kernels at once. The graphs share their memory,
        so give the largest input first, and copy the outputs before the next replay.
        """
        # Dropping a graph frees the cuBLAS workspace of every graph captured on the same stream:
        # https://github.com/pytorch/pytorch/issues/193402
        pool, stream = torch.cuda.graph_pool_handle(), self._reserve()

        def captured(batch: Tensor) -> _Replay:
            torch.cuda.synchronize(self.device)
            # A capture that fails would otherwise leave this thread on its stream.
            with torch.cuda.stream(stream):
                step(batch)  # Libraries choose their kernels on first meeting a shape.
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                    return _Replay(graph, step(batch), stream)

        return [captured(batch) for batch in inputs]

    def _reserve(self) -> torch.cuda.Stream:
        """A stream that nothing else gets while it is referred to.

        PyTorch hands out the same few streams in turn, from a pool for each priority.
        """
        with _reserving:
            for _ in range(_STREAMS_PER_PRIORITY):
                stream = torch.cuda.Stream(self.device, priority=_RESERVED_PRIORITY)
                if _reserved.setdefault(stream.cuda_stream, stream) is stream:
                    return stream
        raise RuntimeError("every CUDA stream is taken by another network")

    def _wait_for_stream(self) -> None:
        """Asleep. A stream's own `synchronize` spins, on a core that could be decoding."""
        done = torch.cuda.Event(blocking=True)
        done.record(torch.cuda.current_stream(self.device))
        done.synchronize()


@dataclass(frozen=True)
class _Replay:
    graph: torch.cuda.CUDAGraph
    outputs: list[Tensor]
    stream: torch.cuda.Stream
    """Stays reserved for as long as the graph lives."""

    def __call__(self) -> list[Tensor]:
        self.graph.replay()
        return self.outputs
