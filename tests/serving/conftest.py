"""The HTTP front on a real socket, with models that run in its own process."""

import asyncio
import socket
import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from bladeray.distributed.endpoint import replica
from bladeray.models.folder import SavedModel
from bladeray.report.rules import default_rules
from bladeray.serving.api import build_api
from bladeray.serving.upload import Limits
from tests.serving.stand_in import StandIn, card_named


class LocalModel:
    is_full = False
    error = None
    delay_s = 0

    def __init__(self, name):
        self.card = card_named(name)
        inspector = StandIn(SavedModel(self.card, b""))
        self._replica = replica.Replica(lambda **_: inspector, "cpu", 1, default_rules())

    async def inspect(self, content, format):
        await asyncio.sleep(self.delay_s)
        answer = self.error or await self._replica.inspect(content, format)
        if isinstance(answer, Exception):
            raise answer
        return answer


@pytest.fixture
def models(monkeypatch):
    monkeypatch.setattr(replica, "listen_on_the_nodes_address", lambda: None)
    return [LocalModel("first"), LocalModel("second")]


@pytest.fixture
def start_front(models):
    """Call it with a token or limits. It gives a client."""

    async def is_healthy():
        return models[0].error is None

    def start(token=None, **limits):
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        api = build_api(models, is_healthy, token, Limits(**limits))
        server = uvicorn.Server(uvicorn.Config(api, log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        cleanup.callback(thread.join)
        cleanup.callback(setattr, server, "should_exit", True)
        return cleanup.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

    with ExitStack() as cleanup:
        yield start
