"""The GPU path against the CPU's: on a GPU where there is one, and always on a stand-in."""

import io
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import MagicMock, Mock

import cv2
import numpy as np
import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from bladeray import load_model
from bladeray.datasets.labelled import read_dataset
from bladeray.diagnostics import machine
from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.inspection.gpu import decoder
from bladeray.inspection.gpu.device import Gpu
from bladeray.inspection.gpu.imaging import GpuImaging
from bladeray.inspection.gpu.network import GpuNetwork, decode_batch
from bladeray.inspection.imaging import Imaging
from bladeray.inspection.network_io import decode_predictions
from bladeray.inspection.runtime import backend
from bladeray.inspection.runtime.square_network import inference_network
from bladeray.models.backbone import DINOV3
from bladeray.models.bladeyolo.taps import fix_input_size, vit_taps
from bladeray.models.card import View
from bladeray.models.cascade.folder import CROP_PX, FRAME_PX, CascadeModel
from bladeray.models.embedder import FromPixels
from bladeray.models.folder import read_model
from bladeray.photo.decode import open_photo
from testkit.stand_in_gpu import StandIn, standing_in

pytestmark = pytest.mark.filterwarnings("ignore:In CPU autocast")


@pytest.fixture(scope="module", params=["stand-in", *["cuda"] * torch.cuda.is_available()])
def gpu(request):
    return Gpu() if request.param == "cuda" else StandIn()


@pytest.fixture(scope="module")
def imaging(gpu):
    """With no core free, so that every plain JPEG goes to the device's decoder."""
    return GpuImaging(gpu, cores=0)


def scene(width, height):
    coarse = np.random.default_rng(width).integers(30, 226, (height // 9 + 2, width // 9 + 2, 3))
    return cv2.resize(coarse.astype(np.uint8), (width, height))


def jpeg(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return file.getvalue()


def largest_gap(first, second):
    return np.abs(np.int16(first) - np.int16(second)).max()


@settings(max_examples=25)
@given(
    sizes=st.lists(
        st.tuples(*[st.integers(64, 300)] * 2) | st.tuples(*[st.integers(5, 64)] * 2),
        min_size=1,
        max_size=3,
    )
)
@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_frames_are_fitted_as_on_a_cpu(gpu, imaging, resize, sizes):
    view, images = View(input_px=64, resize=resize), [scene(*size) for size in sizes * 2]
    cuts = [imaging.fitted(gpu.upload(torch.from_numpy(image)), view) for image in images]
    for found, image in zip(imaging.arrays(cuts), images, strict=True):
        assert largest_gap(found, Imaging().fitted(image, view)) <= 1


@settings(max_examples=25)
@given(
    corner=st.tuples(st.floats(0, 150), st.floats(0, 90)), size=st.tuples(*[st.floats(2, 200)] * 2)
)
def test_crops_are_pillows_on_either_device(gpu, imaging, corner, size):
    image = scene(200, 120)
    window = (*corner, *np.minimum(np.add(corner, size), (200, 120)).tolist())
    wanted = Image.fromarray(image).resize((32, 32), Image.Resampling.BICUBIC, window)
    (found,) = imaging.arrays([imaging.crop(gpu.upload(torch.from_numpy(image)), window, 32)])
    assert largest_gap(found, wanted) <= 2
    assert largest_gap(Imaging().crop(image, window, 32), wanted) <= 1


@pytest.mark.parametrize("at_least_px", [None, 60])
def test_the_devices_decoder_gives_the_photo_its_pixels(imaging, at_least_px):
    files = [jpeg(scene(403 + n, 301), subsampling=0) for n in range(8)]
    photos = [*map(open_photo, files)]
    with ThreadPoolExecutor(8) as pool:
        images = list(pool.map(imaging.image, photos, [at_least_px] * 8))
    for file, photo, image in zip(files, photos, images, strict=True):
        wanted = open_photo(file).pixels(at_least_px)
        assert np.abs(np.int16(image.cpu().numpy()) - wanted).mean() < 1
        assert np.array_equal(photo.best_pixels(), image.cpu())


def test_the_device_hands_its_reductions_to_the_photo(imaging, monkeypatch):
    monkeypatch.setattr("bladeray.photo.decode._halved", None)
    imaging.image(photo := open_photo(jpeg(scene(403, 301))), 150)
    smallest = imaging.image(photo, 30)
    assert np.array_equal(photo.best_pixels(0.1), smallest.cpu())


def test_free_cores_decode_first():
    GpuImaging(gpu := StandIn(), cores=1).image(open_photo(jpeg(scene(64, 64))), None)
    assert gpu.batches == []
    GpuImaging(gpu, cores=0).image(open_photo(jpeg(scene(64, 64))), None)
    assert gpu.batches == [1]


def test_photos_take_a_core_as_it_comes_free_and_do_not_queue_for_nvjpeg(monkeypatch):
    gpu, by_cores, upload = StandIn(), threading.Semaphore(0), StandIn().upload
    count, decode_jpegs = 16, gpu.decode_jpegs

    def slow_nvjpeg(files):
        """It answers only when the one core has done all but the few that may wait here."""
        for _ in range(0 if gpu.batches else count - decoder._NVJPEG_PLACES):
            assert by_cores.acquire(timeout=60)
        return decode_jpegs(files)

    monkeypatch.setattr(gpu, "decode_jpegs", slow_nvjpeg)
    monkeypatch.setattr(
        gpu, "upload", lambda x: (time.sleep(0.01), by_cores.release(), upload(x))[2]
    )
    photos = [open_photo(jpeg(scene(64, 64))) for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        assert len([*pool.map(GpuImaging(gpu, cores=1).image, photos, [None] * count)]) == count
    assert 0 < sum(gpu.batches) <= decoder._NVJPEG_PLACES


@pytest.mark.parametrize("cores", [0, 1])
def test_a_photo_that_keeps_its_full_size_is_decoded_once(gpu, cores):
    photo = open_photo(file := jpeg(scene(403, 301), subsampling=0))
    photo.keeps_full_size, wanted = True, open_photo(file)
    GpuImaging(gpu, cores).image(photo, 60)
    assert np.abs(np.int16(photo.best_pixels()) - wanted.pixels(60)).mean() < 1
    photo._file.data = b""
    assert np.abs(np.int16(photo.sharpest()) - wanted.pixels()).mean() < 1


@settings(max_examples=10)
@given(corner=st.tuples(st.floats(0, 880), st.floats(0, 580)), side=st.floats(8, 600))
def test_a_crop_of_a_large_photo_is_pillows_in_half_precision_too(corner, side):
    (gpu := StandIn()).resizing_type = Gpu.resizing_type
    image, imaging = scene(900, 600), GpuImaging(gpu, cores=0)
    window = (*corner, *np.minimum(np.add(corner, side), (900, 600)).tolist())
    wanted = Image.fromarray(image).resize((16, 16), Image.Resampling.BICUBIC, window)
    (found,) = imaging.arrays([imaging.crop(torch.from_numpy(image), window, 16)])
    assert largest_gap(found, wanted) <= 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file[:9000],
        lambda file: file[:9000] + b"\xff\xd9",
        lambda file: file[:9000] + bytes(len(file) - 9002) + file[-2:],
    ],
    ids=["cut", "cut and closed", "half copied"],
)
def test_a_damaged_jpeg_is_refused_as_on_a_cpu(imaging, damage):
    with pytest.raises(UnreadablePhotoError):
        imaging.image(open_photo(damage(jpeg(scene(400, 300)))), None)


@settings(max_examples=25)
@given(
    size=st.tuples(*[st.integers(1, 40)] * 2), by=st.sampled_from([2, 4, 8]), white=st.booleans()
)
def test_a_reduction_is_the_mean_of_each_block(size, by, white):
    image = torch.from_numpy(scene(*size) | np.uint8(255 * white))
    means = nn.functional.avg_pool2d(image.permute(2, 0, 1).float(), by, ceil_mode=True)
    assert (decoder._reduced(image, by).permute(2, 0, 1) - means).abs().max() <= 0.625


@pytest.mark.parametrize("step", ["decoding", "reducing"])
def test_the_cpu_takes_over_from_a_full_gpu_with_one_warning(monkeypatch, caplog, step):
    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    imaging, file = GpuImaging(gpu := StandIn(), cores=0), jpeg(scene(64, 64))
    place = (gpu, "decode_jpegs") if step == "decoding" else (decoder, "_reduced")
    monkeypatch.setattr(*place, fail)
    for _ in range(2):
        assert np.array_equal(imaging.image(open_photo(file), 30), open_photo(file).pixels(30))
    assert caplog.text.count("CUDA out of memory") == 1


def test_a_reserved_stream_goes_to_nobody_else_until_it_is_dropped(monkeypatch):
    turns = itertools.cycle(range(32))

    class PooledStream:
        def __init__(self, device, priority=0):
            self.cuda_stream = 100 * priority + next(turns)

    assert torch.cuda.Stream.__weakrefoffset__
    monkeypatch.setattr(torch.cuda, "Stream", PooledStream)
    held = [StandIn()._reserve() for _ in range(32)]
    assert len({each.cuda_stream for each in held} - set(range(32))) == 32
    with pytest.raises(RuntimeError, match="every CUDA stream is taken"):
        StandIn()._reserve()
    dropped = held.pop(7).cuda_stream
    assert StandIn()._reserve().cuda_stream == dropped


def test_each_network_is_captured_on_a_stream_of_its_own(monkeypatch):
    monkeypatch.setattr(torch, "cuda", cuda := MagicMock())
    cuda.Stream = lambda *_, **__: Mock()
    kept = [Gpu.compile(StandIn(), list, [torch.zeros(2), torch.zeros(1)]) for _ in range(2)]
    first, also_first, second, also_second = (x.args[2] for x in cuda.graph.call_args_list)
    assert first is also_first is kept[0][0].stream
    assert second is also_second is not first


def test_a_failed_capture_ends_before_its_stream_is_left(monkeypatch):
    """PyTorch's own context restores the thread's stream only after a capture that succeeds."""
    monkeypatch.setattr(torch, "cuda", cuda := MagicMock())
    cuda.graph.return_value.__exit__.side_effect = RuntimeError("capture invalidated")
    with pytest.raises(RuntimeError, match="capture invalidated"):
        Gpu.compile(StandIn(), list, [torch.zeros(1)])
    assert cuda.stream.return_value.__exit__.call_args.args[0] is RuntimeError


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no usable GPU")
def test_a_driver_that_pytorch_cannot_use_is_explained(monkeypatch, caplog):
    monkeypatch.setattr(backend, "cuda_problem", backend.cuda_problem.__wrapped__)
    monkeypatch.setattr(backend, "ctypes", Mock())
    assert backend.resolve_device("auto") == "cpu"
    assert "The GPU is not used" in caplog.text
    with pytest.raises(BladerayError, match="update the driver"):
        backend.resolve_device("cuda")


def test_a_sideways_photo_is_upright(imaging):
    (exif := Image.Exif())[0x0112] = 6
    assert imaging.image(open_photo(jpeg(scene(80, 40), exif=exif)), None).shape == (80, 40, 3)


def test_batched_nms_keeps_what_the_cpus_keeps(gpu):
    rng = np.random.default_rng(0)
    predictions = (
        rng.random((5, 7, 400), np.float32) * np.float32([600, 600, 200, 200, 1, 1, 1])[:, None]
    )
    lowest = rng.choice(np.float32([0.5, 0.9, np.inf]), (5, 3))
    lowest[2] = np.inf
    batch = decode_batch(*(gpu.upload(torch.from_numpy(x)) for x in (predictions, lowest)), gpu)
    for found, wanted in zip(batch, map(decode_predictions, predictions, lowest), strict=True):
        assert found.class_ids.tolist() == wanted.class_ids.tolist()
        np.testing.assert_allclose(found.boxes_px, wanted.boxes_px, atol=1e-3)


class Means(nn.Module):
    def forward(self, pixels):
        return pixels.float().mean((1, 2))


@pytest.mark.parametrize(("room", "batch_size"), [(0, 1), (7, 4), (1000, 64)])
def test_any_number_of_squares_goes_through_the_batches_that_fit(room, batch_size):
    network = GpuNetwork(Means(), 8, StandIn(room))
    assert network.batch_size == batch_size
    squares = np.random.default_rng(0).integers(0, 256, (11, 8, 8, 3), np.uint8)
    np.testing.assert_allclose(network(squares)[0], squares.mean((1, 2)), rtol=1e-5)


def test_a_networks_lock_is_free_while_squares_are_made_and_outputs_awaited(monkeypatch):
    network, held = GpuNetwork(Means(), 8, gpu := StandIn()), []

    def noting(step):
        return lambda given: (held.append(network._in_use.locked()), step(given))[1]

    for name in ("upload", "download"):
        monkeypatch.setattr(gpu, name, noting(getattr(gpu, name)))
    network(np.zeros((5, 8, 8, 3), np.uint8))
    assert held == [False] * 3


def test_boxes_are_found_on_another_stream_once_the_network_is_done():
    class OneBox(nn.Module):
        def forward(self, pixels):
            return torch.ones(len(pixels), 5, 1)

    network = GpuNetwork(OneBox(), 8, gpu := StandIn())
    gpu.download = (steps := Mock()).download = Mock(wraps=gpu.download)
    gpu.beside_the_networks = steps.beside = Mock(wraps=gpu.beside_the_networks)
    (found,), _ = network.detect(np.zeros((1, 8, 8, 3), np.uint8), np.float32([[0.5]]))
    assert found.confidences.tolist() == [1]
    assert [name for name, *_ in steps.mock_calls] == ["download", "beside", "download"]


def test_threads_that_share_a_network_get_their_own_outputs():
    network = GpuNetwork(Means(), 8, StandIn())
    batches = np.random.default_rng(0).integers(0, 256, (40, 6, 8, 8, 3), np.uint8)
    with ThreadPoolExecutor(4) as pool:
        found = [means for (means,) in pool.map(network, batches)]
    np.testing.assert_allclose(found, batches.mean((2, 3)), rtol=1e-5)


def test_a_graph_that_ignores_its_input_is_not_used(caplog):
    gpu = StandIn()
    gpu.compile = lambda step, inputs: [partial(list, step(batch)) for batch in inputs]
    assert not GpuNetwork(Means(), 8, gpu)(np.zeros((1, 8, 8, 3), np.uint8))[0].any()
    assert "without CUDA graphs" in caplog.text


def small_network(name):
    saved = read_model(name)
    view = saved.card.view.model_copy(update={"input_px": 64})
    return inference_network(
        type(saved)(saved.card.model_copy(update={"view": view}), saved.weights)
    )


def cascade():
    return CascadeModel.unpacked(read_model("cascade"))


@pytest.mark.parametrize(
    ("build", "side_px"),
    [
        (partial(small_network, "bladeyolo"), 64),
        (partial(small_network, "blade-mask"), 64),
        (lambda: cascade().frame_network(), FRAME_PX),
        (lambda: cascade().proposer_network(), 64),
        (lambda: cascade().embedder(), CROP_PX),
    ],
)
def test_networks_do_nothing_that_a_cuda_graph_cannot_hold(build, side_px):
    """Such as reading a value on the host, or making a tensor from Python's numbers."""
    called = operators_in(FromPixels(build()), torch.zeros(1, side_px, side_px, 3).byte())
    assert "convolution" in called
    assert called.isdisjoint({"_local_scalar_dense", "nonzero", "lift_fresh", "is_nonzero"})


def test_dinov3_makes_no_rotary_grid_once_its_size_is_fixed():
    vit = timm.create_model(DINOV3, embed_dim=32, num_heads=2, init_values=0.5).eval()
    images = torch.rand(1, 3, 64, 64)
    wanted = vit_taps(vit, images)
    assert "arange" in operators_in(partial(vit_taps, vit), images)
    fix_input_size(vit, 64)
    assert "arange" not in operators_in(partial(vit_taps, vit), images)
    torch.testing.assert_close(vit_taps(vit, images), wanted)


def operators_in(network, batch):
    called = set()

    class Listening(TorchDispatchMode):
        def __torch_dispatch__(self, operator, _, arguments, options=None):
            called.add(operator.overloadpacket.__name__)
            return operator(*arguments, **options or {})

    with torch.no_grad(), Listening():
        network(batch)
    return called


@pytest.mark.parametrize("model", ["cascade", "scn", "bladeyolo"])
def test_a_real_photo_gets_the_cpus_findings(gpu, model, real_data):
    val, on_cpu = read_dataset(real_data / "fleet").split("val"), load_model(model, device="cpu")
    oily = (each.path for each in val if any(x.name == "oil_leakage" for x in each.labels))
    photo, wanted = next((x, seen) for x in oily if (seen := on_cpu.inspect(x)).findings)
    with standing_in(StandIn(1) if isinstance(gpu, StandIn) else gpu):
        found = load_model(model, device="cuda").inspect(photo)
    assert [each.label for each in found.findings] == [each.label for each in wanted.findings]
    for each, truth in zip(found.findings, wanted.findings, strict=True):
        assert each.confidence == pytest.approx(truth.confidence, abs=0.03)
        assert each.box_px == pytest.approx(truth.box_px, abs=3)


def test_the_default_model_passes_the_doctors_checks(gpu, monkeypatch):
    monkeypatch.setattr(machine, "cuda_problem", lambda: None)
    with standing_in(StandIn(1) if isinstance(gpu, StandIn) else gpu):
        *_, last = checks = [*machine.check_machine(read_model("cascade"), "cuda")]
    assert all(each.passed for each in checks), checks
    assert last.detail.endswith("where they were drawn, as on the CPU")
