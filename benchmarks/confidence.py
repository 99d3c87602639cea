"""How confidence tracks error: `python -m benchmarks.confidence` keys drawn clips, degraded more and more."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

import dxm2vts
from dxm2vts.demo import film, scene

SIZE = (288, 360)
PEOPLE = 12
STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0)
WRONG = 10  # MAD x 1000
Clip = tuple[Tensor, Tensor]  # frames as floats, and their true alpha


def noisy(frames: Tensor, alpha: Tensor, strength: float, seed: int) -> Clip:
    return frames + 50 * strength * torch.randn(frames.shape, generator=torch.Generator().manual_seed(seed)), alpha


def dark(frames: Tensor, alpha: Tensor, strength: float, seed: int) -> Clip:
    return noisy(frames * 0.04**strength, alpha, 0.03, seed)


def colourless(frames: Tensor, alpha: Tensor, strength: float, seed: int) -> Clip:
    return torch.lerp(frames, frames.mean(1, keepdim=True), 1 - (1 - strength) ** 2), alpha


def cropped(frames: Tensor, alpha: Tensor, strength: float, seed: int) -> Clip:
    rows, columns = (int(side * 0.35 * strength) for side in SIZE)
    both = torch.cat([frames, alpha[:, None].float()], 1)[..., rows : SIZE[0] - rows, columns : SIZE[1] - columns]
    both = interpolate(both, SIZE, mode="bilinear")
    return both[:, :3], both[:, 3]


def off_the_backdrop(frames: Tensor, alpha: Tensor, strength: float, seed: int) -> Clip:
    beyond = (torch.arange(SIZE[1]) < strength * SIZE[1]) * (1 - alpha[:, None] / 255)
    return torch.lerp(frames, scene(seed, len(frames), SIZE).float(), beyond), alpha


def main() -> None:
    degradations = (noisy, dark, colourless, cropped, off_the_backdrop)
    results = np.empty((len(degradations), len(STRENGTHS), PEOPLE, 2))
    for seed in range(PEOPLE):
        footage = film(100 + seed, 6, SIZE, backdrop=("blue", "green")[seed % 2])
        for row, degrade in enumerate(degradations):
            for column, strength in enumerate(STRENGTHS):
                frames, truth = degrade(footage.frames.float(), footage.alpha, strength, seed)
                matte = dxm2vts.segment(frames.round().clamp(0, 255).byte())
                error = (matte.alpha.float() - truth).abs().mean() * 1000 / 255
                results[row, column, seed] = matte.confidence, error

    print("| Median confidence / MAD |", " | ".join(f"{strength:.0%}" for strength in STRENGTHS), "|")
    print("|---" * (len(STRENGTHS) + 1) + "|")
    for degrade, cells in zip(degradations, np.median(results, axis=2), strict=True):
        print(f"| {degrade.__name__.replace('_', ' ')} |", " | ".join(f"{c:.2f} / {e:.1f}" for c, e in cells), "|")
    confidence, error = results.reshape(-1, 2).T
    print(f"\n| Confidence | Clips | Median MAD | MAD over {WRONG} |\n|---|---|---|---|")
    for name, low, high in (("0.9 to 1", 0.9, 2), ("0.5 to 0.9", 0.5, 0.9), ("under 0.5", 0, 0.5)):
        errors = error[(low <= confidence) & (confidence < high)]
        print(f"| {name} | {len(errors)} | {np.median(errors):.1f} | {np.count_nonzero(errors > WRONG)} |")


if __name__ == "__main__":
    main()
