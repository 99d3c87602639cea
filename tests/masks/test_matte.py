import pickle

import pytest
import torch
from torch.utils.data import DataLoader

from dxm2vts import InputError, Matte
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.doubt import WORDS, Doubt


def judged(*stretches):
    """A matte from (frames, confidence, doubt)."""
    confidence = torch.cat([torch.full((count,), level) for count, level, _ in stretches])
    doubt = torch.cat([torch.full((count,), cause, dtype=torch.uint8) for count, _, cause in stretches])
    return Matte(torch.zeros(len(doubt), 2, 2, dtype=torch.uint8), confidence, doubt)


def plates_by_frame(matte):
    return matte.backdrop.plates[matte.backdrop.scene]


def test_alpha_alone_is_trusted(footage):
    matte = Matte(footage.alpha)
    assert (matte.confidence, matte.reason) == (1, WORDS[Doubt.NONE])
    assert matte.frame_confidence.tolist() == [1] * 21
    assert repr(matte) == "Matte(21 frames of 180x144 on cpu, confidence 1.00, None)"


@pytest.mark.parametrize("index", [slice(8, 15), slice(None, None, 4), slice(5, 5), [20, 0, 0, 10], -1])
def test_indexing_takes_every_field_along(matte, index):
    part, index = matte[index], [index] if isinstance(index, int) else index
    assert torch.equal(part.alpha, matte.alpha[index])
    assert torch.equal(part.frame_confidence, matte.frame_confidence[index])
    assert torch.equal(part.fingerprint, matte.fingerprint[index])
    assert torch.equal(part.backdrop.gain, matte.backdrop.gain[index])
    assert torch.equal(plates_by_frame(part), plates_by_frame(matte)[index])
    assert (part.backdrop.scene.diff() >= 0).all()


def test_joining_merges_repeated_plates(matte, backend):
    parts = [pickle.loads(pickle.dumps(matte[start : start + 4])).to(backend) for start in range(0, 21, 4)]
    joined = Matte.concat(parts).to("cpu")
    assert joined == matte
    assert torch.equal(joined.backdrop.plates, matte.backdrop.plates)
    assert joined != matte.replace(frame_doubt=matte.frame_doubt * 0)
    with pytest.raises(InputError, match="one size, kind"):
        Matte.concat([matte, Matte(matte.alpha)])


def test_a_pickled_slice_leaves_the_rest_behind(matte):
    data = pickle.dumps(matte[10:12])
    assert len(data) < 2 * matte.alpha[0].numel() + 5000
    assert pickle.loads(data) == matte[10:12]
    assert len(pickle.loads(data).backdrop.plates) == 1


@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_batches_mattes_of_any_kind(matte, workers):
    clips = [matte[12:16], matte[0:4], Matte(matte.alpha[4:8]), matte[8:12]]
    (batch,) = DataLoader([{"matte": clip} for clip in clips], batch_size=4, num_workers=workers)
    assert list(batch["matte"]) == clips
    assert [len(run) for run in batch["matte"].runs] == [8, 4, 4]
    assert torch.equal(batch["matte"].alpha, torch.stack([clip.alpha for clip in clips]))


def test_confidence_is_the_worst_stretch_and_the_reason_names_it():
    good = (10, 0.9, Doubt.NONE)
    mixed = (1, 0.4, Doubt.LOW_CONTRAST), (2, 0.3, Doubt.CLUTTER)
    matte = judged(good, (5, 0.4, Doubt.CLUTTER), good, (1, 0.25, Doubt.NO_BACKDROP), good, *mixed)
    assert matte.confidence == 0.25
    assert matte.reason == f"{WORDS[Doubt.NO_BACKDROP]} in frame 25; {WORDS[Doubt.CLUTTER]} in frames 10-14, 36-38"
    assert judged((3, 0.1, 200)).reason == "the matte is doubtful in frames 0-2"
    assert judged(*[good, (2, 0.1, Doubt.CLUTTER)] * 100).reason.endswith("142-143 and 176 more")


def test_a_person_may_come_late():
    matte = judged((4, 0.125, Doubt.NOBODY), (10, 0.75, Doubt.NONE))
    assert (matte.confidence, matte.reason) == (0.75, f"{WORDS[Doubt.NOBODY]} in frames 0-3")
    assert matte[:4].confidence == 0.125


def test_wrong_shapes_say_what_was_expected(matte):
    with pytest.raises(InputError, match=r"alpha: expected a torch.uint8 tensor \(T, H, W\), got torch.uint8"):
        Matte(matte.alpha[0])
    with pytest.raises(InputError, match=r"frame_confidence: .*\(21\)"):
        Matte(matte.alpha, torch.ones(20))
    with pytest.raises(InputError, match="backdrop"):
        Matte(matte.alpha, backdrop=matte.backdrop[:5])
    with pytest.raises(InputError, match="gain"):
        Backdrop(matte.backdrop.plates, matte.backdrop.scene, torch.ones(21))
