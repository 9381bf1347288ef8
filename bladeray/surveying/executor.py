"""What a survey asks of whatever runs its workers."""

from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from bladeray.errors import BladerayError
from bladeray.records.ledger import PendingFile
from bladeray.records.shards import FileResult
from bladeray.surveying.worker import WorkOrder


@dataclass(frozen=True)
class Reply:
    outcomes: list[FileResult] = field(default_factory=list)
    runtime: str = ""
    failure: BladerayError | None = None
    """Returned, not raised, or Ray would bury it in tracebacks."""


class Executor(Protocol):
    @property
    def cpus_each(self) -> int:
        """The threads that one worker may use."""

    @property
    def gpus_each(self) -> float:
        """One worker's share of a GPU, or 0 where it runs on the CPU."""

    def inspect(
        self, files: Sequence[PendingFile], order: WorkOrder
    ) -> Generator[Reply, None, None]:
        """Yield every file's result, in any order. Closing the generator stops the work."""


class ExecutorOpener(Protocol):
    def __call__(
        self, device: str, workers: int | None, photo_count: int, *, slow_model: bool
    ) -> AbstractContextManager[Executor]:
        """With a `slow_model`, one photo takes a core longer than a worker takes to start."""
