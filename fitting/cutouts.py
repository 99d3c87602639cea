"""Cut people out of some frames of a clip with the installed keyer, to fit the next one on. Look at them first."""

import argparse
from pathlib import Path

import cv2
import torch

import dxm2vts
from dxm2vts.ops.blend import blend


def _spill(colours: torch.Tensor, matte: dxm2vts.Matte) -> torch.Tensor:
    """The backdrop's tint near the outline, which a new backdrop would not give."""
    assert matte.backdrop is not None
    chroma = matte.backdrop.plates[0].float().mean((1, 2), keepdim=True)
    chroma -= chroma.mean()
    inside = torch.from_numpy(cv2.GaussianBlur(matte.alpha[0].numpy(), (0, 0), matte.alpha.shape[1] / 50)) / 255
    return ((colours * chroma).sum(0) / chroma.square().sum()).relu() * (6 * (1 - inside)).clamp(max=1) * chroma


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("frames", type=int, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for number in arguments.frames:
        frame = dxm2vts.read_video(arguments.clip, start=number, stop=number + 1)
        matte = dxm2vts.segment(frame)
        colours = blend(frame, matte.alpha, matte.backdrop, None)[0] * (255 / matte.alpha.clamp(min=1))
        colours -= _spill(colours, matte)
        pixels = torch.cat([colours.flip(0).round().clamp(0, 255).byte(), matte.alpha]).permute(1, 2, 0).numpy()
        _, parts, boxes, _ = cv2.connectedComponentsWithStats((matte.alpha[0] > 8).byte().numpy())
        person = 1 + boxes[1:, cv2.CC_STAT_AREA].argmax()
        left, top, width, height, _ = boxes[person]
        # A bust's lowest rows go, since a microphone may stand there; a whole body keeps some room under its feet.
        rows = height * 15 // 16 if top + height == len(pixels) else height + 2
        cutout = (pixels * (parts == person)[..., None])[top : top + rows, left : left + width]
        cv2.imwrite(str(arguments.output / f"{arguments.clip.stem}_{number}.png"), cutout)


if __name__ == "__main__":
    main()
