"""The endpoint as one Serve application, for `serve deploy` and KubeRay's RayService."""

from functools import partial

from fastapi import FastAPI
from ray import serve
from ray.serve.config import BackpressureConfig
from ray.serve.handle import DeploymentHandle

from bladeray.distributed.endpoint.deployments import (
    MAX_QUEUED,
    DeployedModel,
    EndpointSettings,
    Sizing,
    bind_models,
    have_replicas,
)
from bladeray.models.card import ModelCard
from bladeray.serving.access import read_token
from bladeray.serving.api import build_api
from bladeray.serving.upload import RETRY_AFTER_S


@serve.ingress()
class Front:
    def __init__(
        self,
        cards: list[ModelCard],
        handles: list[DeploymentHandle],
        sizing: Sizing,
        min_replicas: int,
    ) -> None:
        models = [DeployedModel(*each, sizing) for each in zip(cards, handles, strict=True)]
        is_healthy = partial(have_replicas, [serve.get_replica_context().app_name], min_replicas)
        # The token comes from this node's environment: arguments show in Ray's dashboard.
        self._api = build_api(models, is_healthy, read_token())

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api


def build(settings: EndpointSettings) -> serve.Application:
    """The import path is `bladeray.distributed.endpoint.application:build`."""
    models, sizing = settings.read_models(), Sizing.for_cluster(settings)
    front = serve.deployment(
        name="front",
        ray_actor_options={"num_cpus": 0},
        # Above what the models hold, so that their queues fill first and /healthz still answers.
        max_ongoing_requests=2 * sizing.room * len(models),
        max_queued_requests=MAX_QUEUED,
        backpressure_config=BackpressureConfig(retry_after_s=RETRY_AFTER_S),
    )(Front)
    cards = [each.card for each in models]
    bound = bind_models(models, settings.read_rules(), settings, sizing)
    return front.bind(cards, bound, sizing, settings.min_replicas)
