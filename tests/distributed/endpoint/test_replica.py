import asyncio

import pytest

from bladeray.distributed.endpoint import replica
from bladeray.errors import UnreadablePhotoError
from bladeray.inspection.runtime.onnx import network
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import open_photo
from bladeray.report.rules import default_rules
from bladeray.serving.api import ModelUnavailableError
from tests.serving.stand_in import FAILS, POISONS, StandIn, card_named, photo_of


def load(device, threads):
    return StandIn(SavedModel(card_named("stand-in"), b""))


@pytest.fixture
def on_four_cores(monkeypatch):
    monkeypatch.setattr(replica, "listen_on_the_nodes_address", lambda: None)
    return replica.Replica(load, "cpu", 4, default_rules())


def test_a_lone_photo_gets_every_core_and_a_crowd_one_each(on_four_cores, monkeypatch):
    inspect_batch, held_to_one = StandIn.inspect_batch, []

    def watched(self, batch):
        held_to_one.append(network.on_one_core.is_on)
        return inspect_batch(self, batch)

    monkeypatch.setattr(StandIn, "inspect_batch", watched)

    async def inspect(*photos):
        return await asyncio.gather(*(on_four_cores.inspect(each, "json") for each in photos))

    junk, *_ = asyncio.run(inspect(b"junk", *[photo_of()] * 4))
    asyncio.run(inspect(photo_of()))

    assert isinstance(junk, UnreadablePhotoError)
    assert any(held_to_one[:4])
    assert held_to_one[4:] == [False]


def test_a_photo_is_finished_before_its_core_takes_another(on_four_cores, monkeypatch):
    alone, steps = replica.Replica(load, "cpu", 1, default_rules()), []
    prepare, answer_for = StandIn.prepare, replica.answer_for
    monkeypatch.setattr(StandIn, "prepare", lambda *x: steps.append("decode") or prepare(*x))
    monkeypatch.setattr(replica, "answer_for", lambda *x: steps.append("answer") or answer_for(*x))

    async def inspect_two():
        await asyncio.gather(*(alone.inspect(photo_of(), "json") for _ in range(2)))

    asyncio.run(inspect_two())

    assert steps == ["decode", "answer"] * 2


def test_a_replica_is_unhealthy_only_once_it_fails_on_any_photo(on_four_cores):
    with pytest.raises(ValueError, match="the network failed"):
        asyncio.run(on_four_cores.inspect(photo_of(FAILS), "json"))
    asyncio.run(on_four_cores.check_health())

    answer = asyncio.run(on_four_cores.inspect(photo_of(POISONS), "json"))

    assert isinstance(answer, ModelUnavailableError)
    with pytest.raises(RuntimeError, match="fails on any photo: CUDA error"):
        asyncio.run(on_four_cores.check_health())


def test_a_photo_that_fails_the_network_does_not_fail_its_batch():
    inspector = load("cuda", 1)
    batch = [inspector.prepare(open_photo(photo_of(size))) for size in [(8, 8), FAILS, (9, 9)]]
    first, failed, last = replica.inspect_apart_on_failure(inspector, batch)
    assert (first.width_px, str(failed), last.width_px) == (8, "the network failed", 9)
