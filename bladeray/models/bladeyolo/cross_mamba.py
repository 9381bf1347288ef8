"""Cross-Mamba: a coarser map decides what is read from the scan of a finer one."""

import math

import torch
import torch.nn.functional as F
from timm.layers import DropPath
from torch import Tensor, nn

from bladeray.models.bladeyolo.architecture import Architecture
from bladeray.models.custom_ops import custom_op, emitting_custom_ops
from bladeray.models.scan.inputs import ScanInputs, four_way_orders
from bladeray.models.scan.operator import selective_scan

_DIRECTIONS = 4
_FIRST_STEP_RANGE = (0.001, 0.1)


def _tokens(maps: Tensor) -> Tensor:
    """B x H x W x C. Free in channels-last memory, as is the way back."""
    return maps.permute(0, 2, 3, 1)


def _maps(tokens: Tensor) -> Tensor:
    return tokens.permute(0, 3, 1, 2)


def _depthwise(channels: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=bias)


def _norm(channels: int) -> nn.LayerNorm:
    return nn.LayerNorm(channels, eps=1e-6)


class CrossSS2D(nn.Module):
    """Four scans of the target. The target sets Δ and B, and the guide sets C."""

    def __init__(self, channels: int, inner: int, states: int, balanced: bool = False) -> None:
        super().__init__()
        rank = math.ceil(channels / 16)
        self.to_signal, self.to_gate, self.to_guide = (
            nn.Linear(channels, inner, bias=False) for _ in range(3)
        )
        self.mix_signal, self.mix_guide = _depthwise(inner), _depthwise(inner)
        self.to_step_codes = nn.Linear(inner, _DIRECTIONS * rank, bias=False)
        self.to_writes = nn.Linear(inner, _DIRECTIONS * states, bias=False)
        self.to_reads = nn.Linear(inner, _DIRECTIONS * states, bias=False)
        self.norm = _norm(inner)
        # Left alone, the scan is 3% of its skip term, and the guide enters nowhere else.
        self.norm_scan = _norm(inner) if balanced else None
        self.gate_by_guide = nn.Linear(channels, inner, bias=False) if balanced else None
        self.to_output = nn.Linear(inner, channels, bias=False)

        if balanced:  # So that it can be added to a network that has learnt without it.
            nn.init.zeros_(self.to_output.weight)

        bound = rank**-0.5
        self.step_weight = nn.Parameter(
            torch.empty(_DIRECTIONS, rank, inner).uniform_(-bound, bound)
        )
        steps = torch.empty(_DIRECTIONS * inner).uniform_(*map(math.log, _FIRST_STEP_RANGE)).exp()
        self.step_bias = nn.Parameter(steps.expm1().log())  # The inverse of softplus.
        rates = torch.arange(1.0, states + 1)[:, None].repeat(_DIRECTIONS, 1, inner)
        self.A_log = nn.Parameter(rates.log())
        self.D = nn.Parameter(torch.ones(_DIRECTIONS, inner))
        for parameter in (self.A_log, self.D):
            parameter._no_weight_decay = True  # type: ignore[attr-defined]

    def forward(self, target: Tensor, guide: Tensor) -> Tensor:
        batch, height, width, _ = target.shape
        signal = F.silu(_tokens(self.mix_signal(_maps(self.to_signal(target)))))
        gate = self.to_gate(target)
        if self.gate_by_guide is not None:
            gate = gate + self.gate_by_guide(guide)
        guide = F.silu(_tokens(self.mix_guide(_maps(self.to_guide(guide)))))

        def by_direction(tokens: Tensor) -> Tensor:
            return tokens.view(batch, height * width, _DIRECTIONS, -1).permute(2, 0, 1, 3)

        codes = by_direction(self.to_step_codes(signal)).flatten(1, 2)
        weight, bias = self.step_weight, self.step_bias.view(_DIRECTIONS, 1, -1)
        others = (
            -self.A_log.float().exp(),
            by_direction(self.to_writes(signal)),
            by_direction(self.to_reads(guide)),
            four_way_orders(height, width, target.device),
        )
        if emitting_custom_ops.is_on:
            scanned = custom_op("scan", signal, codes, weight, bias, *others)
        else:
            steps = F.softplus(torch.baddbmm(bias, codes, weight)).unflatten(1, (batch, -1))
            inputs = ScanInputs(signal.flatten(1, 2), steps, *others)
            scanned = selective_scan(inputs).view(signal.shape)
        if self.norm_scan is None:
            scanned = torch.addcmul(scanned, signal, self.D.sum(0))
        else:
            scanned = torch.addcmul(self.norm_scan(scanned), signal, self.D.mean(0))
        return self.to_output(self.norm(scanned.to(target.dtype)) * F.silu(gate))


class CrossMamba(nn.Module):
    """One stage: `guide` has half the resolution of `target`."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = architecture.widths
        channels = widths.fused
        self.embed_target: nn.Module = nn.Identity()
        if not architecture.is_balanced:
            self.embed_target = nn.Sequential(
                nn.Conv2d(channels, channels, 1, bias=False), nn.BatchNorm2d(channels), nn.SiLU()
            )
        self.embed_guide = nn.Conv2d(channels, channels, 1, bias=False)
        self.local = nn.Sequential(
            _depthwise(channels, bias=False),
            nn.BatchNorm2d(channels),
            nn.Conv2d(channels, channels, 1),
            nn.SiLU(),
            nn.Conv2d(channels, channels, 1),
        )
        self.norm_target = _norm(channels)
        self.norm_guide = nn.Sequential(_norm(channels), nn.SiLU(), _norm(channels))
        self.scan = CrossSS2D(channels, widths.scan, widths.states, architecture.is_balanced)
        self.drop_path = DropPath(0.1)
        self.mlp = _mlp(channels) if architecture.mamba_mlps else None

    def forward(self, target: Tensor, guide: Tensor) -> Tensor:
        target = self.embed_target(target)
        local = self.norm_target(_tokens(target + self.local(target)))
        guide = F.interpolate(self.embed_guide(guide), scale_factor=2, mode="bilinear")
        tokens = _tokens(target) + self.drop_path(self.scan(local, self.norm_guide(_tokens(guide))))
        if self.mlp is not None:
            tokens = tokens + self.drop_path(self.mlp(tokens))
        return _maps(tokens)


def _mlp(channels: int) -> nn.Sequential:
    hidden = 4 * channels
    return nn.Sequential(
        _norm(channels), nn.Linear(channels, hidden), nn.GELU(), nn.Linear(hidden, channels)
    )
