"""Small studios drawn from shapes, whose true alpha is known."""

import cv2
import numpy as np
import torch

HEIGHT, WIDTH = 240, 320
SKIN, SHIRT = (205, 150, 120), (150, 40, 50)
BLUE, GREEN, TEAL = (45, 80, 180), (60, 190, 70), (80, 170, 160)


def lit(colour, dimmest=0.6):
    """A backdrop that fades from left to right."""
    fade = np.linspace(1, dimmest, WIDTH)[None, :, None] * np.linspace(1, 0.9, HEIGHT)[:, None, None]
    return (fade * colour).astype(np.float32)


def oval(x, y, across, down, softness=1.0):
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    inside = (1 - np.hypot((columns - x) / across, (rows - y) / down)) * min(across, down)
    return np.clip(inside / softness + 0.5, 0, 1).astype(np.float32)


def over(picture, alpha, colour):
    return picture + alpha[..., None] * (np.float32(colour) - picture)


def sitter(backdrop, x=160, shirt=SHIRT):
    """A picture of a head and shoulders, and its alpha."""
    body, head = oval(x, 250, 95, 85), oval(x, 110, 42, 62)
    return over(over(backdrop, body, shirt), head, SKIN), np.maximum(body, head)


def shadowed(backdrop, alpha, depth=0.25):
    return backdrop * (1 - depth * cv2.GaussianBlur(np.roll(alpha, 18, axis=1), (0, 0), 7))[..., None]


def filmed(pictures, noise=1.5, subsampled=False):
    """Pictures (H, W, 3) as a clip."""
    pictures = np.stack(pictures)
    frames = np.rint(pictures + np.random.default_rng(0).normal(0, noise, pictures.shape)).clip(0, 255).astype(np.uint8)
    if subsampled:
        frames = np.stack(
            [cv2.cvtColor(cv2.cvtColor(f, cv2.COLOR_RGB2YUV_I420), cv2.COLOR_YUV2RGB_I420) for f in frames]
        )
    return torch.from_numpy(frames).permute(0, 3, 1, 2).contiguous()


def errors(alpha, truth):
    """The mean alpha on the backdrop, and the mean transparency on the person, both away from the outline."""
    alpha, around = alpha.cpu().numpy() / 255, np.ones((7, 7), np.uint8)
    outside, inside = cv2.dilate(truth, around) == 0, cv2.erode(truth, around) == 1
    return alpha[outside].mean(), 1 - alpha[inside].mean() if inside.any() else 0


def assert_clean(alpha, truth, limit=0.002):
    assert max(errors(alpha, truth)) < limit
