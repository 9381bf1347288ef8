"""What a survey asks of whatever runs its workers."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from bladeray.errors import BladerayError
from bladeray.records.ledger import PendingFile
from bladeray.records.shards import FileResult
from bladeray.surveying.worker import WorkOrder

CLUSTER_START_S = 9.0
"""What a private Ray cluster and its workers take to start."""


@dataclass(frozen=True)
class Workload:
    """What an executor is chosen and sized by."""

    device: str
    workers: int | None
    photo_count: int
    core_s_per_photo: float
    has_crashed: bool = False
    """The last run died while it ran the model in its own process."""


@dataclass(frozen=True)
class Reply:
    outcomes: list[FileResult] = field(default_factory=list)
    runtime: str = ""
    failure: BladerayError | None = None
    """Returned, not raised, or Ray would bury it in tracebacks."""
    warnings: Sequence[str] = ()
    """About the workers. A later reply may repeat them."""


class Executor(Protocol):
    @property
    def cpus_each(self) -> int:
        """The threads that one worker may use."""

    @property
    def gpus_each(self) -> float:
        """One worker's share of a GPU, or 0 where it runs on the CPU."""

    @property
    def survives_crashes(self) -> bool:
        """Whether the job goes on when a photo kills or hangs its worker."""

    def inspect(
        self, files: Sequence[PendingFile], order: WorkOrder
    ) -> Generator[Reply, None, None]:
        """Yield every file's result, in any order. Closing the generator stops the work."""


ExecutorOpener = Callable[[Workload], AbstractContextManager[Executor]]
