"""The paper's two methods from frames to alpha: the choice of background, the narrow band, hints and bad options."""

import numpy as np
import pytest
import torch

from dxm2vts.errors import InputError
from dxm2vts.ops.smooth import smooth
from dxm2vts.segmentation import paper, threshold
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.paper.options import TRAVERSALS
from dxm2vts.segmentation.paper.route import narrow_band
from tests.paper.reference import cluster_frame, max_norm
from tests.support.traffic import count_traffic

BLUE, SKIN, GREEN, WHITE = (40, 60, 160), (210, 150, 120), (20, 170, 40), (250, 250, 250)


def picture(*boxes, backdrop=BLUE, size=(48, 64), seed=0):
    """A noisy frame with boxes of (colour, top, bottom, left, right)."""
    frame = np.full((*size, 3), backdrop)
    for colour, top, bottom, left, right in boxes:
        frame[top:bottom, left:right] = colour
    return torch.from_numpy(frame + np.random.default_rng(seed).integers(-5, 6, frame.shape)).byte().permute(2, 0, 1)


def speaker(shifts):
    return torch.stack([picture((SKIN, 14, 48, 20 + shift, 44 + shift), seed=t) for t, shift in enumerate(shifts)])


def alpha_of(method, clip, chunk=100, **options):
    parts = list(method.key(clip.split(chunk), **options))
    assert torch.equal(torch.cat([frames for frames, _ in parts]), clip)
    assert all(alpha.device == clip.device and alpha.dtype == torch.uint8 for _, alpha in parts)
    return torch.cat([alpha for _, alpha in parts]).cpu()


def covers(frame, colour):
    return (frame.int() - torch.tensor(colour)[:, None, None]).abs().amax(-3) <= 5


@pytest.mark.parametrize("traversal", TRAVERSALS)
def test_whole_frames_follow_the_reference(backend, traversal):
    clip = speaker([0, 12])
    alpha = alpha_of(paper, clip.to(backend), traversal=traversal)
    labels, clusters = cluster_frame(smooth(clip[1], 7, 2.5), traversal)
    assert np.array_equal(alpha[1], 255 * (labels != np.argmax([cluster.count for cluster in clusters])))
    assert ((alpha > 0) == covers(clip, SKIN)).float().mean() > 0.93


@pytest.mark.parametrize("traversal", TRAVERSALS)
def test_a_speaking_shot_clusters_only_the_band(backend, traversal):
    clip = speaker([0, 2, -3])
    clip[2, :, :4, :4] = 255
    alpha = alpha_of(paper, clip.to(backend), traversal=traversal, shot="speaking", band=10)
    assert torch.equal(alpha[0], alpha_of(paper, clip[:1], traversal=traversal)[0])

    near = [torch.nn.functional.max_pool2d(side[None].float(), 11, 1, 5)[0] > 0 for side in (alpha[0], ~alpha[0])]
    band = (near[0] & near[1]).numpy()
    _, first = cluster_frame(smooth(clip[0], 7, 2.5), traversal)
    labels, clusters = cluster_frame(smooth(clip[2], 7, 2.5), traversal, within=band)

    def is_person(cluster):
        def apart(other):
            difference = np.subtract(cluster.centre, other.centre)
            return max(max_norm(cluster.centre, other.centre), np.ptp(difference))

        return min(first, key=apart) is not max(first, key=lambda other: other.count)

    person = np.array([is_person(cluster) for cluster in clusters])
    assert np.array_equal(alpha[2], np.where(band, 255 * person[labels], alpha[0]))
    assert (alpha[2, 30, 18], alpha[0, 30, 17], alpha[2, 0, 0]) == (255, 0, 0)


@pytest.mark.parametrize("width", [2, 7, 24])
def test_the_band_is_as_wide_as_asked(width):
    alpha = np.zeros((5, 60), np.uint8)
    alpha[:, 30:] = 255
    assert np.flatnonzero(narrow_band(alpha, width)[2]).tolist() == list(range(30 - (width + 1) // 2, 30 + width // 2))


CLOSE_UP = picture((SKIN, 4, 48, 10, 54), (GREEN, 0, 48, 58, 64), (WHITE, 20, 24, 30, 34))


@pytest.mark.parametrize(
    ("options", "removed"),
    [
        ({}, [SKIN]),
        ({"background": "border"}, [BLUE]),
        ({"background": "Size + Border"}, [SKIN]),
        ({"colours": [255, 255, 240]}, [WHITE]),
        ({"colours": [[0, 0, 200], [0, 200, 0]]}, [BLUE, GREEN]),
        ({"colours": [[30, 120, 90]]}, [GREEN]),
        ({"colours": [[30, 120, 90]], "background": ["border", "colours"]}, [BLUE]),
        ({"hints": Hints(backdrop=[[2, 30], [60, 3]])}, [BLUE, GREEN]),
        ({"hints": Hints(colours=[BLUE])}, [BLUE]),
        ({"hints": Hints(person=[[20, 30]])}, [BLUE]),
        ({"hints": Hints(empty=picture((GREEN, 0, 48, 32, 64)))}, [BLUE, GREEN]),
        ({"hints": Hints(mask=covers(picture((SKIN, 4, 24, 7, 25), size=(24, 32)), SKIN))}, [BLUE, GREEN]),
    ],
)
def test_the_background_is_chosen_as_asked(backend, options, removed):
    alpha = alpha_of(paper, torch.stack([CLOSE_UP] * 2).to(backend), filter_size=1, **options)
    wanted = sum(covers(CLOSE_UP, colour) for colour in removed) == 0
    assert torch.equal(alpha, 255 * wanted.byte().expand(2, -1, -1))


def test_a_drawn_mask_places_the_band(backend):
    drawn = covers(picture((SKIN, 6, 48, 12, 52)), SKIN)
    options = {"hints": Hints(mask=drawn), "filter_size": 1, "shot": "speaking", "band": 8}
    alpha = alpha_of(paper, torch.stack([CLOSE_UP] * 2).to(backend), **options)
    assert torch.equal(alpha > 0, (covers(CLOSE_UP, SKIN) | covers(CLOSE_UP, WHITE)).expand(2, -1, -1))


def test_a_speaking_shot_with_nobody_in_it_has_no_band(backend):
    clip = torch.stack([picture()] * 2).to(backend)
    for traversal in TRAVERSALS:
        assert not alpha_of(paper, clip, shot="speaking", traversal=traversal).any()


def test_the_cluster_table_describes_the_frame(backend):
    table = paper.cluster_table(CLOSE_UP.to(backend), filter_size=1, background="border")
    regions = [covers(CLOSE_UP, colour) for colour in (BLUE, GREEN, SKIN, WHITE)]
    assert table.sizes.tolist() == [region.sum() for region in regions]
    assert np.allclose(table.colours.cpu(), [CLOSE_UP[:, region].numpy().mean(1) / 255 for region in regions])
    assert torch.equal(table.members(3).cpu(), regions[3].nonzero())
    assert torch.equal(table.mask.cpu(), regions[0])
    assert str(table).splitlines()[1].split() == ["0", *(f"{c:.3f}" for c in table.colours[0]), "848", "background"]


@pytest.mark.parametrize("backdrop", [BLUE, GREEN, (5, 5, 5), WHITE])
def test_thresholds_are_found_in_the_histograms(backend, backdrop):
    clip = torch.stack([picture((SKIN, 14, 48, 20 + t, 44 + t), backdrop=backdrop, seed=t) for t in range(2)])
    assert torch.equal(alpha_of(threshold, clip.to(backend), filter_size=1) == 255, covers(clip, SKIN))


def test_given_thresholds_are_inclusive(backend):
    clip, low, high = speaker([0]), [37, 58, 0], [42, 255, 160]
    inside = ((clip >= torch.tensor(low)[:, None, None]) & (clip <= torch.tensor(high)[:, None, None])).all(1)
    assert torch.equal(alpha_of(threshold, clip.to(backend), filter_size=1, low=low, high=high), 255 * (~inside).byte())


WAYS = [(paper, {}), (paper, {"shot": "speaking", "traversal": "rows"}), (threshold, {})]


@pytest.mark.parametrize(("method", "options"), WAYS)
def test_chunks_and_strides_change_nothing(method, options):
    clip = speaker([0, 1, 3, -2, 0])
    whole = alpha_of(method, clip.contiguous(), **options)
    assert torch.equal(whole, alpha_of(method, clip, 1, **options))
    assert torch.equal(whole, alpha_of(method, clip.contiguous(memory_format=torch.channels_last), 3, **options))
    assert list(method.key([clip[:0]], **options)) == []


@pytest.mark.parametrize(("method", "options"), [*WAYS, (paper, {"background": "border+colours", "colours": BLUE})])
def test_traffic_does_not_grow_with_the_clip(cuda_backend, method, options):
    def traffic(length):
        clip = speaker([0] * length).to(cuda_backend)
        with count_traffic() as counted:
            list(method.key([clip], **options))
        return counted

    short, long = traffic(2), traffic(6)
    assert short == long
    first_frame_is_read = method is threshold or "shot" in options
    assert long.syncs == ["cpu"] * first_frame_is_read


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (paper, {"tau": 1}, "unknown option 'tau'; the options are filter_size, sigma, rgb_threshold"),
        (paper, {"rgb_threshold": 89}, "rgb_threshold: expected a number from 0 to 1, got 89"),
        (paper, {"sigma": float("nan")}, "sigma: expected a number"),
        (paper, {"passes": 1.5}, "passes: expected a whole number from 1"),
        (paper, {"band": "wide"}, "band: expected a whole number"),
        (paper, {"filter_size": 6}, "odd"),
        (paper, {"max_clusters": 256}, "from 2 to 255"),
        (paper, {"traversal": "spiral"}, "one of scan, hilbert, random, rows"),
        (paper, {"background": "size+edge"}, "one of size, border, colours, got 'edge'"),
        (paper, {"background": []}, "one of size"),
        (paper, {"background": "colours"}, "needs example colours"),
        (paper, {"background": "size", "colours": BLUE}, "add 'colours'"),
        (paper, {"colours": [1, 2]}, r"colours: expected a list of \[r, g, b\]"),
        (paper, {"colours": [0.16, 0.22, 0.52]}, "0 to 255, not from 0 to 1"),
        (paper, {"hints": Hints(person=[64, 0])}, r"\[64, 0\] is outside the 64x48 frame"),
        (threshold, {"low": [0, 0, 0]}, "low, high: expected two"),
        (threshold, {"low": [9, 0, 0], "high": [8, 9, 9]}, "exceeds high"),
        (threshold, {"hints": Hints(colours=BLUE)}, "takes no hints"),
    ],
)
def test_bad_options_are_refused_by_name(method, options, message):
    with pytest.raises(InputError, match=message):
        list(method.key([speaker([0])], **options))


def test_frames_that_change_size_are_refused():
    with pytest.raises(InputError, match="change size"):
        list(paper.key([speaker([0]), speaker([0])[..., :40]], traversal="rows"))
