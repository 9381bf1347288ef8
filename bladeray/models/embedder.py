"""From a crop to the class token of a frozen DINOv2, and on to an SCN's answer."""

from typing import Any

import torch
from torch import Tensor, nn

from bladeray.models.backbone import IMAGENET_MEAN, IMAGENET_STD, load_backbone
from bladeray.models.card import BackboneReference
from bladeray.models.scn.network import Scn


class FromPixels(nn.Module):
    """Lets a network of RGB in 0..1 take uint8 N x H x W x 3, a quarter of the bytes to move."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixels.permute(0, 3, 1, 2).float() / 255)


class Embedder(nn.Module):
    """Gives what timm's network gives for RGB in 0..1, with less work."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: BackboneReference, crop_px: int) -> None:
        super().__init__()
        self.vit: Any = load_backbone(backbone, img_size=crop_px)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor(IMAGENET_STD).view(3, 1, 1))

    def forward(self, crops: Tensor) -> Tensor:
        images = (crops - self.mean) / self.deviation
        tokens = self.vit._pos_embed(self.vit.patch_embed(images))
        *blocks, last = self.vit.blocks
        for block in blocks:
            tokens = block(tokens)
        return self.vit.norm(_class_token_after(last, tokens))


class ScnLayers(nn.Module):
    """An SCN as layers, to be exported behind its embedder. Gives probabilities."""

    def __init__(self, scn: Scn) -> None:
        super().__init__()
        self.hidden, self.biases, self.output = (
            nn.Parameter(torch.tensor(each, dtype=torch.float32))
            for each in (
                scn.hidden_weights,
                scn.hidden_biases,
                scn.output_weights / scn.temperature,
            )
        )

    def forward(self, embeddings: Tensor) -> Tensor:
        return ((embeddings @ self.hidden + self.biases).sigmoid() @ self.output).softmax(1)


def _class_token_after(block: Any, tokens: Tensor) -> Tensor:
    """Nothing reads the last block's patch tokens, so only their keys and values are computed."""
    attention = block.attn
    heads = attention.qkv(block.norm1(tokens)).unflatten(-1, (3, attention.num_heads, -1))
    queries, keys, values = heads.permute(2, 0, 3, 1, 4)
    attended = nn.functional.scaled_dot_product_attention(queries[:, :, :1], keys, values)
    token = tokens[:, 0] + block.ls1(attention.proj(attended.flatten(1)))
    return token + block.ls2(block.mlp(block.norm2(token)))
