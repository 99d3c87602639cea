"""DINOv2-small, frozen: a picture to a feature vector for each patch.

It is run from its checkpoint's tensors, because importing `transformers` takes longer than keying a clip.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

PATCH = 14
WIDTH = 384
LAYERS = 12
_HEADS = 6
_TRAINED_SIDE = 37  # patches
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

_LAYER_WEIGHTS = {
    **{f"attention.attention.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")},
    "attention.output.dense": (WIDTH, WIDTH),
    "mlp.fc1": (4 * WIDTH, WIDTH),
    "mlp.fc2": (WIDTH, 4 * WIDTH),
    "norm1": (WIDTH,),
    "norm2": (WIDTH,),
}
_WEIGHTS = {f"encoder.layer.{n}.{name}": shape for n in range(LAYERS) for name, shape in _LAYER_WEIGHTS.items()}
_WEIGHTS["embeddings.patch_embeddings.projection"] = (WIDTH, 3, PATCH, PATCH)
SHAPES = {
    "embeddings.cls_token": (1, 1, WIDTH),
    "embeddings.position_embeddings": (1, 1 + _TRAINED_SIDE**2, WIDTH),
    **{f"{name}.weight": shape for name, shape in _WEIGHTS.items()},
    **{f"{name}.bias": shape[:1] for name, shape in _WEIGHTS.items()},
    **{f"encoder.layer.{n}.layer_scale{k}.lambda1": (WIDTH,) for n in range(LAYERS) for k in (1, 2)},
}


def precision(device: torch.device) -> torch.dtype:
    """Sixteen bits where the processor multiplies them itself."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


class Backbone:
    def __init__(self, checkpoint: Mapping[str, Tensor], depth: int, device: torch.device) -> None:
        """Only the first `depth` layers are kept."""
        self.dtype = precision(device)
        unused = tuple(f"encoder.layer.{layer}." for layer in range(depth, LAYERS))
        self._weights = {
            name: checkpoint[name].to(device, self.dtype) for name in SHAPES if not name.startswith(unused)
        }
        self._mean, self._deviation = torch.tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION], device=device)[
            ..., None, None
        ]
        self._positions = lru_cache(maxsize=8)(self._interpolate_positions)

    def __call__(self, pictures: Tensor, layers: Sequence[int]) -> Tensor:
        """Float (N, 3, 14 h, 14 w) from 0 to 255 -> (N, h, w, 384 for each of `layers`), each normalised."""
        rows, columns = pictures.shape[2] // PATCH, pictures.shape[3] // PATCH
        pixels = ((pictures - self._mean) / self._deviation).to(self.dtype)
        patches = pixels.unflatten(3, (columns, PATCH)).unflatten(2, (rows, PATCH)).permute(0, 2, 4, 1, 3, 5)
        tokens = self._linear("embeddings.patch_embeddings.projection", patches.flatten(3).flatten(1, 2))
        summary = self._weights["embeddings.cls_token"].expand(len(tokens), -1, -1)
        # The running sum stays in 32 bits: in 16, what a layer adds to it would be rounded away.
        tokens = torch.cat([summary, tokens], 1) + self._positions(rows, columns)
        features = []
        for layer in range(max(layers)):
            tokens = self._layer(f"encoder.layer.{layer}", tokens)
            if layer + 1 in layers:
                features.append(F.layer_norm(tokens[:, 1:], (WIDTH,)))
        return torch.cat(features, -1).unflatten(1, (rows, columns))

    def _layer(self, name: str, tokens: Tensor) -> Tensor:
        normed = self._norm(f"{name}.norm1", tokens)
        query, key, value = (
            self._linear(f"{name}.attention.attention.{part}", normed).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        attended = self._linear(f"{name}.attention.output.dense", attended)
        tokens = tokens + attended * self._weights[f"{name}.layer_scale1.lambda1"]
        hidden = F.gelu(self._linear(f"{name}.mlp.fc1", self._norm(f"{name}.norm2", tokens)))
        return tokens + self._linear(f"{name}.mlp.fc2", hidden) * self._weights[f"{name}.layer_scale2.lambda1"]

    def _linear(self, name: str, values: Tensor) -> Tensor:
        return F.linear(values, self._weights[f"{name}.weight"].flatten(1), self._weights[f"{name}.bias"])

    def _norm(self, name: str, tokens: Tensor) -> Tensor:
        scale, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return F.layer_norm(tokens.to(self.dtype), (WIDTH,), scale, shift, 1e-6)

    def _interpolate_positions(self, rows: int, columns: int) -> Tensor:
        summary, trained = self._weights["embeddings.position_embeddings"].float().split([1, _TRAINED_SIDE**2], 1)
        trained = trained.unflatten(1, (_TRAINED_SIDE, _TRAINED_SIDE)).permute(0, 3, 1, 2)
        return torch.cat([summary, F.interpolate(trained, (rows, columns), mode="bicubic").flatten(2).mT], 1)
