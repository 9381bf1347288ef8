"""The few operations that are CUDA's own."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torchvision.io import ImageReadMode, decode_jpeg

Step = Callable[[Tensor], list[Tensor]]


class Gpu:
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
    def beside_the_networks(self) -> Iterator[None]:
        """Work on this thread's own stream, so that it overlaps theirs. It is done on leaving."""
        if not hasattr(self._thread, "stream"):
            self._thread.stream = torch.cuda.Stream(self.device)
        with torch.cuda.stream(self._thread.stream):
            yield
        self._thread.stream.synchronize()

    def upload(self, tensor: Tensor) -> Tensor:
        """Through pinned memory, without which a copy waits for all earlier work."""
        return tensor.pin_memory().to(self.device, non_blocking=True)

    def decode_jpegs(self, files: Sequence[Tensor]) -> list[Tensor]:
        """With nvJPEG, each to RGB x height x width."""
        return decode_jpeg(list(files), ImageReadMode.RGB, self.device)

    def free_bytes(self) -> int:
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self.device)[0]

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
        pool = torch.cuda.graph_pool_handle()

        def captured(batch: Tensor) -> Callable[[], list[Tensor]]:
            torch.cuda.synchronize(self.device)
            with self.beside_the_networks():
                step(batch)  # Libraries choose their kernels on first meeting a shape.
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
                outputs = step(batch)

            def replay() -> list[Tensor]:
                graph.replay()
                return outputs

            return replay

        return [captured(batch) for batch in inputs]
