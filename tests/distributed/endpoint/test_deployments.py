import asyncio
from types import SimpleNamespace

from bladeray.distributed.endpoint.deployments import DeployedModel, Sizing
from bladeray.serving.api import ModelUnavailableError
from tests.serving.stand_in import card_named


def test_serve_gets_only_what_its_replicas_hold_and_the_rest_wait():
    sizing, under_way, most = Sizing("cpu", threads=2, max_replicas=3), set(), []

    async def echo(content, format):
        under_way.add(content)
        most.append(len(under_way))
        await asyncio.sleep(0)
        under_way.remove(content)
        return content

    handle = SimpleNamespace(inspect=SimpleNamespace(remote=echo))
    model = DeployedModel(card_named("echo"), handle, sizing)
    photos = [b"%d" % number for number in range(sizing.room + 1)]

    async def send_all():
        calls = (model.inspect(each, "json") for each in photos)
        return await asyncio.gather(*calls, return_exceptions=True)

    *answers, refusal = asyncio.run(send_all())

    assert answers == photos[:-1]
    assert isinstance(refusal, ModelUnavailableError)
    assert max(most) == 3 * sizing.photos_in_hand
    assert not model.is_full
