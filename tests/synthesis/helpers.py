"""Inputs with known answers."""

import numpy as np
import torch
from torch.nn import functional

from dxm2vts.masks.matte import Matte
from dxm2vts.synthesis import apply, draw


def noise_frames(count=2, channels=3, size=(37, 53), seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 256, (count, channels, *size), dtype=np.uint8))


def texture(count=1, size=(72, 96), seed=0):
    """Full contrast over a few pixels, as in a sharp photograph."""
    coarse = noise_frames(count, 3, (size[0] // 4, size[1] // 4), seed).float()
    return functional.interpolate(coarse, size, mode="bicubic").clamp(0, 255).round().byte()


def distorted(recipe, frames, device="cpu", seed=0, **options):
    record = draw(recipe, seed, "clip", frames.shape[2:], keyed=False, **options)
    return apply(record, frames.to(device)).cpu()


def silhouette(recipe, alpha, device="cpu", seed=0):
    """The record, and where a white person ends up on black: (T, H, W) from 0 to 1."""
    frames = torch.full((len(alpha), 3, *alpha.shape[1:]), 255, dtype=torch.uint8, device=device)
    record = draw(recipe, seed, "clip", alpha.shape[1:])
    return record, apply(record, frames, Matte(alpha.to(device)), torch.zeros_like(frames[:1])).cpu()[:, 0] / 255


def centroid(image):
    rows, columns = np.indices(image.shape)
    image = np.asarray(image, np.float64)
    return np.array([(image * columns).sum(), (image * rows).sum()]) / image.sum()


def difference(first, second):
    return (first.cpu().double() - second.cpu().double()).abs()
