import itertools

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F

from bladeray.inspection.runtime.backend import compile_network
from bladeray.models.backbone import DINOV2, DINOV3
from bladeray.models.bladeyolo.fusion import Fusion
from bladeray.models.bladeyolo.network import Architecture, BladeYolo
from bladeray.models.bladeyolo.style import style_image
from bladeray.models.bladeyolo.taps import fix_input_size, frozen_taps
from bladeray.models.bladeyolo.wavelet import WaveletConv
from bladeray.models.embedder import FromPixels
from bladeray.models.inference_head import InferenceHead
from bladeray.models.stock import StockYolo
from bladeray.training.precision import AttentionByHead, WideFiltersInFloat32

BALANCED = {"design": "balanced", "tap_stride_px": 32}
NETWORKS = [(DINOV2, {}), (DINOV3, {}), (DINOV2, BALANCED)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def narrow_vit(name=DINOV2):
    """The real architecture with random weights, and layer scales large enough to matter."""
    options = {"embed_dim": 32, "num_heads": 2, "init_values": 0.5, "dynamic_img_size": True}
    return timm.create_model(name, **options).eval()


def loss_of(network, images):
    output = network(images)
    return sum(
        (output[part] * torch.randn_like(output[part])).mean() for part in ("boxes", "scores")
    )


def features(network, images, taps=None):
    with torch.no_grad():
        return torch.cat([level.flatten(1) for level in network.pyramid(images, taps)], dim=1)


def settled(network):
    """In evaluation mode, with statistics that keep every layer's output at a useful scale."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    features(network.train(), torch.rand(8, 3, 64, 96))
    return network.eval()


def test_size_l_has_the_papers_parameter_count():
    StockYolo("yolov5n", 1)  # which must not change the heads that are built after it
    with torch.device("meta"):
        vit = timm.create_model(DINOV3)
    network = BladeYolo(Architecture(size="l", mamba_mlps=True), 7, vit)
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(43.8e6, rel=0.02)


@pytest.mark.parametrize(("backbone", "design"), NETWORKS)
def test_training_reaches_every_own_parameter_and_no_frozen_one(backbone, design):
    network = BladeYolo(Architecture(mamba_mlps=True, **design), 3, narrow_vit(backbone)).train()
    before = {name: each.clone() for name, each in network.vit.state_dict().items()}
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, weight_decay=0.1)
    for _ in range(2):  # The injectors' last layers start at zero, hiding the others for a step.
        optimizer.zero_grad()
        loss_of(network, torch.rand(4, 3, 64, 96)).backward()
        optimizer.step()
    for name, parameter in network.named_parameters():
        if name.startswith(("vit.", "head.dfl.")):
            assert parameter.grad is None, name
        else:
            assert parameter.grad.isfinite().all() and parameter.grad.any(), name
    assert not network.vit.training
    assert all(torch.equal(each, before[name]) for name, each in network.vit.state_dict().items())


@pytest.mark.parametrize("design", [{}, BALANCED])
def test_each_switch_adds_its_own_module_alone(design):
    vit = narrow_vit()
    modules = {"style_injector": "style", "detail_branch": "detail", "cross_mamba": "cross_mamba"}
    for values in itertools.product([False, True], repeat=3):
        switches = dict(zip(modules, values, strict=True))
        network = BladeYolo(Architecture(**switches, **design), 2, vit).eval()
        parts = {name.partition(".")[0] for name in network.own_tensors()}
        assert parts == {"fusions", "neck", "head"} | {modules[s] for s in modules if switches[s]}
        assert network(torch.rand(1, 3, 32, 96)).shape == (1, 4 + 2, 48 + 12 + 3)


def test_cached_taps_and_a_new_injector_change_nothing():
    vit, images = narrow_vit(), torch.rand(2, 3, 64, 96)
    plain = settled(BladeYolo(Architecture(style_injector=False), 2, vit))
    styled = BladeYolo(Architecture(), 2, vit).eval()
    styled.load_state_dict(plain.state_dict(), strict=False)
    wanted = features(plain, images)
    assert torch.equal(features(plain, images, frozen_taps(vit, images)), wanted)
    assert torch.equal(features(styled, images), wanted)
    with pytest.raises(ValueError, match="cannot be cached"):
        styled(images, frozen_taps(vit, images))


@pytest.mark.parametrize(("backbone", "design"), NETWORKS)
def test_the_compiled_network_matches_pytorch_whatever_the_batch(
    backbone, design, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    network = BladeYolo(Architecture(**design), 2, narrow_vit(backbone))
    pixels = torch.randint(256, (2, 96, 96, 3), dtype=torch.uint8)
    for parameter in [*network.style.parameters(), *network.cross_mamba.parameters()]:
        parameter.data += 0.1 * torch.randn_like(parameter)
    wanted = FromPixels(settled(network))(pixels).detach().numpy()
    fix_input_size(network.vit, 96 // network.vit_reduction)
    network.head = InferenceHead(network.head, 96, lowest_score=0.0)
    compiled = compile_network(lambda: FromPixels(network), 96, "cpu", 1, f"{backbone}{design}")
    np.testing.assert_allclose(compiled(pixels.numpy())[0], wanted, rtol=2e-3, atol=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_style_image_is_the_papers_formula():
    images = torch.rand(2, 3, 32, 64)
    spectrum = torch.fft.fft2(images)
    phase = spectrum.angle().mean((2, 3), keepdim=True)
    wanted = torch.fft.ifft2(spectrum.abs() * torch.exp(1j * phase)).abs().log1p()
    torch.testing.assert_close(style_image(images), wanted)
    traced = torch.jit.trace(style_image, images, check_trace=False)
    torch.testing.assert_close(traced(images), wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("size", [(8, 12), (7, 10)])
def test_wavelet_bands_rebuild_the_input(size):
    layer, maps = WaveletConv(3, kernel=3, levels=2), torch.randn(2, 3, *size)
    for each in (layer.direct, *layer.levels):
        each.weight.data.zero_()[..., 1, 1] = 1
        each.gain.data.fill_(1)
    layer.direct.gain.data.zero_()
    layer.levels[0].gain.data[:3] = 0  # The low band comes back through the second level alone.
    torch.testing.assert_close(layer(maps), maps)


@pytest.mark.parametrize("scale", [2.0, 1.0, 0.5])
def test_fusion_equals_resizing_then_concatenating(scale):
    fusion, tap = Fusion(6, 2, 4, scale), torch.randn(2, 6, 4, 8)
    resized = F.interpolate(tap, scale_factor=scale, mode="bilinear")
    detail = torch.randn(2, 2, *resized.shape[2:])
    weight = torch.cat([fusion.from_tap.weight[..., None, None], fusion.from_detail.weight], dim=1)
    wanted = fusion.norm(F.conv2d(torch.cat([resized, detail], dim=1), weight)).relu()
    torch.testing.assert_close(fusion(tap, detail), wanted)


def change_from(before, after):
    return float((after - before).norm() / before.norm())


def test_large_taps_do_not_drown_the_detail_branch():
    fusion = BladeYolo(Architecture(**BALANCED), 2, narrow_vit()).fusions.train()
    taps = [50 * torch.randn(4, 32, 4, 4) for _ in range(3)]
    details = [torch.randn(4, 64, 16, 16), torch.randn(4, 96, 8, 8)]
    with torch.no_grad():
        finest, *_ = fusion(taps, details)
        assert change_from(finest, fusion(taps, [x.flip(0) for x in details])[0]) > 0.5
        assert change_from(finest, fusion([*taps[:2], taps[2].flip(0)], details)[0]) > 0.2


def test_cross_mamba_starts_silent_and_then_its_guide_and_scan_reach_the_output():
    stage = BladeYolo(Architecture(**BALANCED), 2, narrow_vit()).cross_mamba[0].eval()
    target, guide = torch.randn(2, 48, 8, 8), torch.randn(2, 48, 4, 4)
    with torch.no_grad():
        assert torch.equal(stage(target, guide), target)
        stage.scan.to_output.reset_parameters()
        added = stage(target, guide) - target
        assert change_from(added, stage(target, guide.flip(0)) - target) > 0.3
        stage.scan.to_reads.weight.zero_()
        assert change_from(added, stage(target, guide) - target) > 0.3


@pytest.mark.parametrize("backbone", [DINOV2, DINOV3])
def test_attention_by_head_gives_the_taps_of_the_fused_kernel(backbone):
    vit, images = narrow_vit(backbone), torch.rand(2, 3, 64, 96)
    with torch.profiler.profile() as calls, torch.autocast("cpu"), AttentionByHead():
        taps = frozen_taps(vit, images)
    assert not any("attention" in call.name for call in calls.events())
    assert change_from(torch.cat(frozen_taps(vit, images)), torch.cat(taps)) < 0.02


@pytest.mark.parametrize(("width_px", "is_exact"), [(5, True), (3, False)])
def test_only_wide_depthwise_filters_leave_bfloat16(width_px, is_exact):
    layer = torch.nn.Conv2d(8, 8, width_px, stride=2, groups=8, bias=False)
    maps = torch.randn(2, 8, 16, 16).bfloat16()
    with torch.autocast("cpu"), WideFiltersInFloat32():
        filtered = layer(maps)
    assert filtered.dtype == torch.bfloat16
    assert torch.equal(filtered, layer(maps.float()).bfloat16()) == is_exact
