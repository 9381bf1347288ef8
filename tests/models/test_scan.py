import os
import subprocess
import sys
from functools import partial

import pytest
import torch

from bladeray.models.scan import operator
from bladeray.models.scan.inputs import ScanInputs, four_way_orders, random_inputs
from bladeray.models.scan.mamba_kernel import mamba_scan
from bladeray.models.scan.operator import KERNELS, selective_scan, values_and_gradients
from bladeray.models.scan.oracle import oracle_scan

# Batch, height, width, channels, states: two chunks, the second ragged, and no power of two.
RAGGED = (2, 5, 7, 9, 3)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def assert_matches_oracle(found, inputs):
    wanted = values_and_gradients(oracle_scan, inputs)
    for name, each, truth in zip(("result", *ScanInputs._fields[:-1]), found, wanted, strict=True):
        assert (each - truth).abs().max() <= 2e-5 * truth.abs().max() + 1e-12, name


def documented_mamba_scan(u, delta, a, b, c):
    """What mamba-ssm's `selective_scan_fn` computes, with the checks that its extension makes."""
    batch, dim, length = u.shape
    assert delta.shape == u.shape and a.shape[0] == dim
    assert b.shape == c.shape == (batch, 4, a.shape[1], length)
    assert all(x.dtype == torch.float32 and x.is_contiguous() for x in (u, delta, a, b, c))
    b, c = (each.repeat_interleave(dim // 4, dim=1) for each in (b, c))
    state, outputs = 0, []
    for t in range(length):
        step = delta[..., t, None]
        state = (step * a).exp() * state + step * b[..., t] * u[..., t, None]
        outputs.append((state * c[..., t]).sum(-1))
    return torch.stack(outputs, -1)


def test_oracle_follows_the_recurrence_by_hand():
    ones = torch.ones(1, 1, 3, 1)
    halving = torch.tensor(0.5).log().view(1, 1, 1)
    signal = torch.tensor([1.0, 2.0, 4.0]).view(1, 3, 1)
    backwards = torch.tensor([[2, 1, 0]])
    result = oracle_scan(ScanInputs(signal, ones, halving, ones, 10 * ones, backwards))
    assert result.flatten().tolist() == pytest.approx([30, 40, 40])


def test_four_orders_follow_rows_and_columns_both_ways():
    rows, columns = [0, 1, 2, 3, 4, 5], [0, 3, 1, 4, 2, 5]
    assert four_way_orders(2, 3).tolist() == [rows, columns, rows[::-1], columns[::-1]]


def test_threads_that_share_one_images_channels_give_the_same_result(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    inputs = random_inputs(1, 5, 7, 192, 2)
    assert_matches_oracle(values_and_gradients(KERNELS["Numba"], inputs), inputs)


@pytest.mark.parametrize("shape", [RAGGED, (1, 1, 1, 32, 4), (3, 8, 12, 32, 4), (1, 5, 7, 256, 2)])
@pytest.mark.parametrize(
    ("scan", "device"),
    [
        (KERNELS["Numba"], "cpu"),
        (KERNELS["PyTorch"], "cpu"),
        (partial(mamba_scan, scan_function=documented_mamba_scan), "cpu"),
        pytest.param(KERNELS["Triton"], "cuda", marks=needs_cuda),
        pytest.param(selective_scan, "cuda", marks=needs_cuda),
    ],
    ids=["numba", "traceable", "mamba layout", "triton", "chosen on cuda"],
)
def test_values_and_gradients(scan, device, shape):
    if shape[1:3] == (1, 1) and scan is KERNELS["PyTorch"]:
        shape = (1, 1, 2, *shape[3:])  # With one step, autograd never reaches the rates.
    inputs = random_inputs(*shape, device=device)
    assert_matches_oracle(values_and_gradients(scan, inputs), inputs)


def test_triton_in_its_interpreter(tmp_path):
    pytest.importorskip("triton")
    # The interpreter must be chosen before Triton is first imported.
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__, tmp_path / "found"], env=environment, check=True)
    assert_matches_oracle(torch.load(tmp_path / "found"), two_directions())


def two_directions():
    signal, *others = random_inputs(*RAGGED)
    return ScanInputs(signal, *(each[1:3] for each in others))


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize("backward", [False, True])
def test_triton_compiles_ahead_of_time(capability, backward):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from bladeray.models.scan.triton_kernel import WARPS, constants, scan_kernel

    fixed = constants(channels=768, states=16, backward=backward)
    signature = dict.fromkeys(scan_kernel.arg_names, "*fp32") | dict.fromkeys(fixed, "constexpr")
    signature |= {"orders": "*i64", "batch": "i32", "length": "i32"}
    signature["gradients"] = ("*fp32",) * (5 * backward)
    compiled = triton.compile(
        triton.compiler.ASTSource(scan_kernel, signature, fixed),
        target=GPUTarget("cuda", capability, 32),
        options={"num_warps": WARPS},
    )
    assert f"sm_{capability}" in compiled.asm["ptx"] and compiled.asm["cubin"]


def test_huge_steps_forget_the_past_without_overflow():
    inputs = random_inputs(*RAGGED)
    inputs = inputs._replace(steps=inputs.steps * 1e5)
    with torch.no_grad():
        found, wanted = selective_scan(inputs), oracle_scan(inputs)
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=0.1)


def test_half_precision_inputs_are_scanned_in_float32():
    inputs = random_inputs(*RAGGED)
    halves = ScanInputs(*(each.bfloat16() for each in inputs[:-1]), inputs.orders)
    with torch.autocast("cpu", torch.bfloat16):
        result = selective_scan(halves)
    widened = ScanInputs(*(each.float() for each in halves[:-1]), inputs.orders)
    torch.testing.assert_close(result, oracle_scan(widened))


def test_backward_keeps_no_full_state():
    inputs, saved = random_inputs(1, 16, 16, 32, 16), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x.numel()), lambda x: x):
        selective_scan(inputs)
    assert sum(saved) < inputs.steps.numel() * 16 / 4


def test_a_kernel_that_answers_wrongly_is_passed_over(monkeypatch, caplog):
    monkeypatch.setitem(KERNELS, "mamba-ssm", lambda inputs: 2 * oracle_scan(inputs))
    with torch.inference_mode():
        assert not operator._works("mamba-ssm", "cpu")
        assert operator._works("PyTorch", "cpu")
    assert "No mamba-ssm scan" in caplog.text


if __name__ == "__main__":
    torch.save(values_and_gradients(KERNELS["Triton"], two_directions()), sys.argv[1])
