"""A Ray Serve deployment for each model: what it reserves, how it scales, and how it is called."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt
from ray import serve
from ray.exceptions import RayActorError, RayTaskError
from ray.serve.exceptions import BackPressureError, RayServeException
from ray.serve.handle import DeploymentHandle

from bladeray.diagnostics.agreement import load_verified
from bladeray.distributed.capacity import reachable
from bladeray.distributed.endpoint.replica import MAX_BATCH, Replica
from bladeray.distributed.gpus import live_nodes, uses_gpus
from bladeray.errors import UsageError
from bladeray.inspection.inspector import Inspector
from bladeray.models.card import ModelCard
from bladeray.models.folder import DEFAULT_MODEL, SavedModel, read_model
from bladeray.report.rules import LARGEST_FILE_MB, Rules, default_rules, parse_rules
from bladeray.serving.answer import Answer, ReplyFormat
from bladeray.serving.api import ModelUnavailableError
from bladeray.storage.location import read_file

Loader = Callable[..., Inspector[Any]]
"""Has the signature of `load_model`."""

MAX_QUEUED = 32
"""Requests for one model that may wait for a replica."""
_MAX_DEFAULT_THREADS = 4  # Beyond this, more replicas do more than more threads.
_DEPLOYMENT_PREFIX = "model-"


class EndpointSettings(BaseModel, frozen=True, extra="forbid"):
    """The options of `bladeray serve`, and the `args` of a Serve config file."""

    models: tuple[str, ...] = Field(default=(DEFAULT_MODEL,), min_length=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    tile_px: NonNegativeInt | None = None
    threads: PositiveInt | None = None
    """Of each replica."""
    min_replicas: NonNegativeInt = 1
    max_replicas: PositiveInt | None = None
    """Of each model. By default, as many as the cluster can hold."""
    rules: str | None = None
    """A file of severity rules, in place of the default ones."""

    def read_rules(self) -> Rules:
        if self.rules is None:
            return default_rules()
        return parse_rules(read_file(self.rules, LARGEST_FILE_MB), self.rules)

    def read_models(self) -> list[SavedModel]:
        models = [read_model(each) for each in self.models]
        names = [each.card.name for each in models]
        for name in names:
            if names.count(name) > 1:
                raise UsageError(
                    f"Two models are named {name}: change `name` in one's model.json, "
                    "or rename its .pt or .onnx file"
                )
        return models


@dataclass(frozen=True, slots=True)
class Sizing:
    """One replica of every model shares one GPU, or one set of cores."""

    device: Literal["cpu", "cuda"]
    threads: int
    max_replicas: int

    @classmethod
    def for_cluster(cls, settings: EndpointSettings) -> "Sizing":
        on_gpu = uses_gpus(settings.device)
        cores = [node["Resources"].get("CPU", 0) for node in live_nodes()]
        largest_node_cores = int(max(cores)) or _MAX_DEFAULT_THREADS
        threads = settings.threads or min(largest_node_cores, _MAX_DEFAULT_THREADS)
        room = int(reachable("GPU") if on_gpu else reachable("CPU") // threads)
        max_replicas = settings.max_replicas or max(room, settings.min_replicas, 1)
        if max_replicas < settings.min_replicas:
            raise UsageError(f"At least {settings.min_replicas} replicas exceeds {max_replicas}")
        return cls("cuda" if on_gpu else "cpu", threads, max_replicas)

    @property
    def resources(self) -> dict[str, float]:
        return {"GPU": 1, "CPU": 1} if self.device == "cuda" else {"CPU": self.threads}

    @property
    def photos_in_hand(self) -> int:
        """Of one replica: enough that the next photos are there when it has finished some."""
        return 2 * MAX_BATCH if self.device == "cuda" else 2 * self.threads

    @property
    def room(self) -> int:
        """The most requests that one model can have unanswered."""
        return self.max_replicas * self.photos_in_hand + MAX_QUEUED


def bind_models(
    models: Sequence[SavedModel],
    rules: Rules,
    settings: EndpointSettings,
    sizing: Sizing,
    load: Loader = load_verified,
) -> list[serve.Application]:
    # Rounded down, or three thirds might not fit in one.
    share = {name: whole * 1000 // len(models) / 1000 for name, whole in sizing.resources.items()}
    deployment = serve.deployment(
        ray_actor_options={"num_cpus": share["CPU"], "num_gpus": share.get("GPU", 0)},
        max_ongoing_requests=sizing.photos_in_hand,
        max_queued_requests=MAX_QUEUED,
        autoscaling_config={
            "min_replicas": settings.min_replicas,
            "max_replicas": sizing.max_replicas,
            "target_ongoing_requests": sizing.photos_in_hand / 2,
            "upscale_delay_s": 5,
        },
        # Serve's own wait before it asks a full replica again is long enough for it to run dry.
        request_router_config={"max_backoff_s": 0.05},
        health_check_period_s=2,
        max_constructor_retry_count=3,
        logging_config={"enable_access_log": False, "log_level": "ERROR"},
    )(Replica)
    return [
        deployment.options(name=deployment_name(index)).bind(
            partial(load, model, tile_px=settings.tile_px), sizing.device, sizing.threads, rules
        )
        for index, model in enumerate(models)
    ]


def deployment_name(index: int) -> str:
    """Serve forbids some characters that a model's name may have."""
    return f"{_DEPLOYMENT_PREFIX}{index}"


async def have_replicas(application_names: Sequence[str], min_replicas: int) -> bool:
    """Whether each model is running, or is allowed to be idle at zero replicas."""
    applications = (await asyncio.to_thread(serve.status)).applications
    return all(name in applications for name in application_names) and all(
        min_replicas == 0 or deployment.replica_states.get("RUNNING", 0) > 0  # type: ignore[call-overload]
        for name in application_names
        for title, deployment in applications[name].deployments.items()
        if title.startswith(_DEPLOYMENT_PREFIX)
    )


class DeployedModel:
    """The HTTP front's side of a deployment."""

    def __init__(self, card: ModelCard, handle: DeploymentHandle, sizing: Sizing) -> None:
        self.card = card
        self._handle = handle
        self._room = sizing.room
        self._unanswered = 0
        # Requests beyond these wait here. In Serve's queue they would poll the full replicas,
        # which costs as much processor time as passing the photos on.
        self._places = asyncio.Semaphore(sizing.max_replicas * sizing.photos_in_hand)

    @property
    def is_full(self) -> bool:
        return self._unanswered >= self._room

    async def inspect(self, content: bytes, format: ReplyFormat) -> Answer:
        no_room = ModelUnavailableError(f"The queue for {self.card.name} is full.")
        if self.is_full:  # It may have filled during the upload.
            raise no_room
        self._unanswered += 1
        try:
            async with self._places:
                answer = await self._call(content, format)
        except BackPressureError:
            raise no_room from None
        except RayTaskError:
            raise
        except (RayActorError, RayServeException) as error:
            # Not tried again here: a photo that crashed one replica would crash the next.
            raise ModelUnavailableError(f"A replica of {self.card.name} stopped.") from error
        finally:
            self._unanswered -= 1
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def _call(self, content: bytes, format: ReplyFormat) -> Answer | Exception:
        response = self._handle.inspect.remote(content, format)
        try:
            return await response
        except asyncio.CancelledError:
            response.cancel()
            raise
