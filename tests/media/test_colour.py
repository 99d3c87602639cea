from fractions import Fraction

import av
import numpy as np
import pytest
import torch

from dxm2vts import media
from dxm2vts.media.orientation import Orientation
from dxm2vts.media.pixels import Converter
from tests.media.files import difference

SHARES = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}
BARS = np.array(
    [[191 * (i >> 1 & 1), 191 * (i >> 2 & 1), 191 * (i & 1)] for i in range(8)] + [[255] * 3, [224, 172, 140]]
)


def to_yuv(matrix, full):
    """The standard's matrix and offset, from RGB in 0..255."""
    red, blue = SHARES[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    rows = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    return rows * (1 if full else np.array([[219], [224], [224]]) / 255), np.array([0 if full else 16, 128, 128])


def planes_of(frame, dtype=np.uint8):
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]


def write_bars(path, colours, matrix, full=False, layout="yuv420p", transfer=1):
    weights, offset = to_yuv(matrix, full)
    deep = "10" in layout
    frame = av.VideoFrame(32 * len(colours), 16, layout)
    for plane, values in zip(
        planes_of(frame, np.uint16 if deep else np.uint8), (colours @ weights.T + offset).T, strict=True
    ):
        plane[:] = np.repeat(np.rint(values * (4 if deep else 1)), plane.shape[1] // len(colours))
    with av.open(str(path), "w") as output:
        stream = output.add_stream("ffv1", 25, width=frame.width, height=16, pix_fmt=layout)
        for tagged in (stream.cctx, frame):
            tagged.colorspace, tagged.color_range, tagged.color_trc = matrix, 2 if full else 1, transfer
        frame.pts, frame.time_base = 0, Fraction(1, 25)
        output.mux(stream.encode(frame) + stream.encode(None))
    return path


def centres(frames):
    return frames[0, :, 8, 16::32].T.numpy()


@pytest.mark.parametrize("layout", ["yuv420p", "yuv444p", "yuv411p", "yuv422p10le"])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix", [1, 6])
def test_bars_keep_their_colour_when_read_and_written(tmp_path, matrix, full, layout):
    source = write_bars(tmp_path / "bars.mkv", BARS, matrix, full, layout)
    frames = media.read_video(source)
    assert difference(centres(frames), BARS).max() <= 2
    media.write_video(tmp_path / "out.mp4", frames)
    assert difference(centres(media.read_video(tmp_path / "out.mp4")), BARS).max() <= 3


@pytest.mark.parametrize("height", [16, 17])
def test_the_tags_name_the_matrix_and_range_that_were_used(tmp_path, height):
    frames = torch.from_numpy(BARS.T.astype(np.uint8)).repeat_interleave(16, 1)[None, :, None].expand(1, 3, height, -1)
    media.write_video(tmp_path / "out.mp4", frames)
    with av.open(str(tmp_path / "out.mp4")) as container:
        frame = next(container.decode(video=0))
    assert (frame.color_primaries, frame.color_trc, frame.height) == (1, 1, height)
    weights, offset = to_yuv(frame.colorspace, frame.color_range == 2)
    stored = np.stack([plane[4, plane.shape[1] // 20 :: plane.shape[1] // 10] for plane in planes_of(frame)], 1)
    assert np.abs(stored - (BARS @ weights.T + offset)).max() <= 1.5


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix", SHARES)
def test_decoding_is_exact_to_rounding(matrix, full):
    frame, random = av.VideoFrame(250, 200, "yuv420p"), np.random.default_rng(matrix)
    frame.colorspace, frame.color_range = matrix, 2 if full else 1
    for plane in planes_of(frame):
        plane[:] = random.integers(0, 256, plane.shape)
    y, u, v = planes_of(frame)
    weights, offset = to_yuv(matrix, full)
    stored = np.stack([y, *(np.kron(plane, np.ones((2, 2))) for plane in (u, v))], -1)
    exact = ((stored - offset) @ np.linalg.inv(weights).T).clip(0, 255)
    rgb = np.empty((3, 200, 250), np.uint8)
    Converter().to_rgb(frame, Orientation(), rgb)
    error = rgb.transpose(1, 2, 0) - exact
    assert np.abs(error).max() < 0.62
    assert np.abs(error.mean((0, 1))).max() < 0.03


def test_encoding_is_exact_to_rounding():
    rgb = np.random.default_rng(0).integers(0, 256, (3, 200, 250), np.uint8)
    rgb[:, :2, :4] = np.array([[255, 255, 0, 0]])
    weights, offset = to_yuv(6, full=False)
    y, *chroma = np.tensordot(weights, rgb, 1) + offset[:, None, None]
    exact = [y, *(plane.reshape(100, 2, 125, 2).mean((1, 3)) for plane in chroma)]
    for plane, wanted in zip(planes_of(Converter().from_rgb(rgb, "yuv420p")), exact, strict=True):
        assert np.abs(plane - wanted).max() < 0.53
        assert abs((plane - wanted).mean()) < 0.02


# BT.2408's signal levels for black, an 18% grey card (26 cd/m2), reference white (203), and the peak.
@pytest.mark.parametrize(("transfer", "levels"), [(16, [0, 0.38, 0.58, 1]), (18, [0, 0.38, 0.75, 1])])
def test_hdr_is_tone_mapped(tmp_path, transfer, levels):
    greys = np.repeat(np.array(levels)[:, None] * 255, 3, 1)
    source = write_bars(tmp_path / "hdr.mkv", greys, 9, layout="yuv420p10le", transfer=transfer)
    black, grey, white, peak = centres(media.read_video(source)).astype(int)
    assert difference(black, 0).max() <= 1
    assert difference(grey, round(255 * (26 / 203) ** (1 / 2.4))).max() <= 2
    assert difference(white, 226).max() <= 2
    assert peak.min() > 247


def test_hdr_colours_are_brought_into_the_narrower_gamut(tmp_path):
    skin = np.array([170, 130, 105])
    bt709_to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = (bt709_to_bt2020 @ (skin / 255) ** 2.4 * 203 / 10_000) ** (2610 / 16384)
    signal = ((3424 + 2413 * 32 * light) / (4096 + 2392 * 32 * light)) ** (2523 / 32)
    source = write_bars(tmp_path / "hdr.mkv", signal[None] * 255, 9, layout="yuv420p10le", transfer=16)
    assert difference(centres(media.read_video(source)), skin).max() <= 2
