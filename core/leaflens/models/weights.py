"""Tensors to and from safetensors, optionally as per-channel int8."""

from collections.abc import Mapping

import torch
from torch import Tensor

_SCALE = ".int8_scale"
_SMALL = 10_000  # Numbers in a tensor that is not worth the rounding.


def quantised(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Large matrices and kernels as int8, with one scale for each output channel."""
    packed = dict(tensors)
    for key, tensor in tensors.items():
        if tensor.is_floating_point() and tensor.ndim > 1 and tensor.numel() > _SMALL:
            peak = tensor.abs().amax(tuple(range(1, tensor.ndim)), keepdim=True)
            scale = peak.clamp_min(1e-12) / 127
            packed[key] = (tensor / scale).round().to(torch.int8)
            packed[key + _SCALE] = scale
    return packed


def restored(packed: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `quantised`. Tensors that were not quantised pass through."""
    return {
        key: tensor * packed[key + _SCALE] if key + _SCALE in packed else tensor
        for key, tensor in packed.items()
        if not key.endswith(_SCALE)
    }


def nested(groups: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Several state dicts as one that safetensors can write, each under its own prefix."""
    return {
        f"{prefix}.{key}": tensor.detach().cpu().contiguous()
        for prefix, group in groups.items()
        for key, tensor in group.items()
    }


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """One of the state dicts that `nested` joined."""
    start = f"{prefix}."
    return {key.removeprefix(start): t for key, t in tensors.items() if key.startswith(start)}
