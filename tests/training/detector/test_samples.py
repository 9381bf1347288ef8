import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bladeray.inspection.network_io import fit_to_input
from bladeray.training.detector.plan import plan_training
from bladeray.training.detector.samples.batches import Batches
from bladeray.training.detector.samples.views import Views
from bladeray.training.settings import Augmentation, train_settings
from tests.fixtures.labelled import draw_boxes


def views_of(data, **chosen):
    options = train_settings("yolo", data=[str(data)], out="unused", hold_out=0, **chosen)
    plan = plan_training(options)
    return Views(plan.learnt, plan.card, options.augmentation), options


def rust_in(pixels):
    return pixels[..., 0].astype(int) - pixels[..., 2] > 90


@pytest.fixture(scope="module")
def turning_batches(tmp_path_factory):
    data = draw_boxes(tmp_path_factory.mktemp("set"), ["rust"], size=(200, 120), sides=(30, 50))
    turning = Augmentation(rotation_deg=45, colour=0, noise_share=0, close_up_share=0.3)
    views, options = views_of(
        data, input_px=256, batch=1, augmentation=turning, close_up_classes=["rust"]
    )
    return Batches(views, options, 0, 1)


@settings(max_examples=60)
@given(st.integers(0, 10_000))
def test_boxes_follow_their_objects_through_every_augmentation(turning_batches, step):
    batch = turning_batches[step]
    rust = rust_in(batch.pixels[0].numpy())
    unexplained = rust & batch.checked[0, :, :, 0].numpy().repeat(32, 0).repeat(32, 1)
    for _, x0, y0, x1, y1 in batch.labels[0].round().int().tolist():
        rows, columns = np.nonzero(rust[y0:y1, x0:x1])
        assert np.ptp(columns) >= x1 - x0 - 8
        assert np.ptp(rows) >= y1 - y0 - 8
        unexplained[max(0, y0 - 2) : y1 + 2, max(0, x0 - 2) : x1 + 2] = False
    assert not unexplained.any()


@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_validation_sees_what_a_survey_sees(tmp_path, resize):
    views, _ = views_of(draw_boxes(tmp_path, size=(256, 192)), input_px=128, resize=resize)
    surveyed = fit_to_input(views.photos[0].open().pixels(), views.card.view)
    assert np.abs(views.plain_frame(0).pixels.astype(int) - surveyed).max() <= 1


def test_large_photos_are_cut_into_tiles_at_native_scale(tmp_path):
    data = draw_boxes(tmp_path, ["rust"], train=2, size=(1200, 700), sides=(20, 21))
    views, _ = views_of(data, input_px=128, augmentation=Augmentation.none())
    assert (views.card.view.tile_px, views.card.view.close_up_classes) == (128, ("rust",))
    tiles = [views.close_up(0, 128, 128, np.random.default_rng(seed)) for seed in range(20)]
    areas = [rust_in(tile.pixels).sum() for tile in tiles]
    assert min(areas) == 0
    assert np.median(areas) == pytest.approx(400, rel=0.1)


def test_cached_views_repeat_whole_samples(boxes_data):
    views, options = views_of(boxes_data, input_px=64, batch=4)
    fresh = Batches(views, options, 0, 1)
    cached = Batches(views, options.model_copy(update={"cached_views": 3}), 0, 1)
    again = 3 * fresh.steps_per_epoch + 1
    assert cached[again].pixels.equal(fresh[1].pixels)
    assert not fresh[again].pixels.equal(fresh[1].pixels)


def test_workers_share_one_batch(boxes_data):
    views, options = views_of(boxes_data, input_px=64, batch=4)
    whole = Batches(views, options, 0, 1)[5].pixels
    for rank in (0, 1):
        assert Batches(views, options, rank, 2)[5].pixels.equal(whole[rank::2])
