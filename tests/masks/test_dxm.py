import pickle
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

from dxm2vts import InputError, Matte, composite, demo, segment
from dxm2vts.masks.backdrop import Backdrop
from dxm2vts.masks.dxm import DxmReader, planes, write_dxm
from dxm2vts.masks.fingerprint import fingerprint
from tests.masks import reference_reader

VERSION_1 = Path(__file__).with_name("version1.dxm")


def pinned_matte():
    """What version1.dxm holds, from whole numbers alone: eight soft frames, three hard ones, two plates."""
    t, y, x = torch.meshgrid(torch.arange(11), torch.arange(30), torch.arange(70), indexing="ij")
    alpha = (3 * (260 - (x - 25 - 2 * t) ** 2 - (y - 20) ** 2) + x * y * 7 % 23).clamp(0, 255).byte()
    alpha[8:] = (alpha[8:] > 127) * 255
    frames = torch.stack([alpha, x * 3, y * x + t], 1).byte()
    plates = torch.stack([frames[0, :, 8:13, 12:18], frames[10, :, 8:13, 36:42]])
    numbers = torch.arange(11)
    backdrop = Backdrop(plates, (numbers >= 5).int(), 1 + numbers[:, None] / torch.tensor([16, -32, 64]))
    return Matte(alpha, (255 - 20 * numbers) / 255, (numbers % 7).byte(), backdrop, fingerprint(frames))


def saved(matte, path):
    matte.save(path)
    return path.read_bytes()


def resealed(data):
    """With the footer's checksum made right."""
    index_length = min(struct.unpack("<I", data[-8:-4])[0], len(data) - 28)
    return data[:-4] + struct.pack("<I", zlib.crc32(data[:12] + data[-16 - index_length : -4]))


def ffv1_bytes(alpha, **options):
    av = pytest.importorskip("av")
    codec = av.CodecContext.create("ffv1", "w")
    codec.height, codec.width, codec.pix_fmt, codec.options = *alpha.shape[1:], "gray", options
    frames = [*(av.VideoFrame.from_ndarray(frame, "gray") for frame in alpha.numpy()), None]
    return sum(packet.size for frame in frames for packet in codec.encode(frame))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.dxm"


@pytest.fixture(scope="module")
def keyed():
    frames, _ = demo.studio_clip(5, 16, (576, 720))
    return frames, segment(frames)


def test_version_1_still_opens():
    assert Matte.load(VERSION_1) == pinned_matte()


def test_the_documented_format_is_the_written_one(matte, path):
    for expected, data in ((pinned_matte(), VERSION_1.read_bytes()), (matte[7:10], saved(matte[7:10], path))):
        alphas, plates, frames = reference_reader.read(data)
        column = {name: [frame[name] for frame in frames] for name in frames[0]}
        backdrop = expected.backdrop
        assert alphas == expected.alpha.tolist()
        assert [plates[n - 1] for n in np.cumsum(column["new_plate"])] == backdrop.plates[backdrop.scene].tolist()
        assert column["confidence"] == pytest.approx(expected.frame_confidence.tolist())
        assert column["doubt"] == expected.frame_doubt.tolist()
        assert column["gain"] == backdrop.gain.tolist()
        assert column["fingerprint"] == expected.fingerprint.tolist()


@pytest.mark.parametrize("name", ["auto", "plate", "paper", "threshold"])
def test_the_keyer_is_recorded(name, path):
    matte = pinned_matte().replace(method=name)
    assert reference_reader.read(saved(matte, path))[2][0]["method"] == DxmReader(path).method == name
    assert Matte.load(path) == pickle.loads(pickle.dumps(matte)) == matte != pinned_matte()


def test_the_documented_fingerprint_is_the_computed_one(footage):
    for frames in (footage.frames[:1], footage.frames[:1, :, 60:80, 70:101]):
        assert fingerprint(frames)[0].tolist() == reference_reader.fingerprint(frames[0].tolist())


def test_any_alpha_comes_back(path):
    rng = np.random.default_rng(0)
    shapes = [(1, 1, 1), (9, 1, 40), (2, 40, 1), (2, 3, 2**14), *rng.integers(1, (20, 50, 90), (30, 3))]
    for shape in shapes:
        noise, sparse = rng.integers(256, size=shape), rng.random(shape) < 10 ** rng.uniform(-4, 0)
        for alpha in (noise, noise * sparse, 255 * sparse, 255 - noise * sparse, 77 + sparse, sparse.cumsum(2)):
            matte = Matte(torch.from_numpy(alpha.astype(np.uint8)), torch.ones(len(alpha)))
            matte.save(path)
            assert Matte.load(path) == matte


def test_any_range_is_the_slice(matte, path):
    matte.save(path)
    reader = pickle.loads(pickle.dumps(DxmReader(path)))
    assert (len(reader), reader.confidence, reader.reason) == (21, matte.confidence, matte.reason)
    for start, stop in [(0, None), (3, 5), (7, 17), (8, 16), (13, 99), (-2, None), (20, 21)]:
        assert reader.read(start, stop) == matte[start:stop]
    assert len(reader.read(5, 5)) == len(reader.read(30)) == 0
    assert Matte.concat(reader.chunks()) == matte


@pytest.mark.parametrize("length", [1, 3, 8, 13])
def test_the_file_does_not_depend_on_chunks_or_device(matte, path, length, backend):
    whole = saved(matte, path)
    with write_dxm(path) as writer:
        for start in range(0, len(matte), length):
            writer.write(matte[start : start + length].to(backend))
    assert path.read_bytes() == whole


def test_writing_keeps_no_frames(matte, path):
    with write_dxm(path) as writer:
        writer.write(matte)
        tracemalloc.start()
        for _ in range(40):
            writer.write(matte)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 10 * matte.alpha[0].numel()


def test_a_loaded_matte_composites_like_a_fresh_one(keyed, path):
    frames, matte = keyed
    matte.save(path)
    scene = demo.scene(0, 1, (576, 720))[0]
    assert torch.equal(composite(frames, Matte.load(path), scene), composite(frames, matte, scene))


@pytest.mark.parametrize("count", [1, 16])
def test_files_are_smaller_than_ffv1_and_half_of_coco(keyed, path, count):
    coco_masks, soft = pytest.importorskip("pycocotools.mask"), keyed[1][:count]
    assert len(saved(soft, path)) <= min(ffv1_bytes(soft.alpha), ffv1_bytes(soft.alpha, coder="2", context="1"))
    person = (soft.alpha >= 128).byte()
    coco = sum(len(coco_masks.encode(np.asfortranarray(frame))["counts"]) for frame in person.numpy())
    assert len(saved(Matte(255 * person, fingerprint=soft.fingerprint), path)) <= coco / 2


def test_a_hundred_frames_take_under_a_twentieth_of_their_raw_size(keyed, path):
    matte = keyed[1][[number % 16 for number in range(100)]]
    assert len(saved(matte, path)) < matte.alpha.numel() / 20
    assert torch.equal(Matte.load(path).alpha, matte.alpha)


def test_damage_to_one_block_spares_the_others(matte, path):
    data = bytearray(saved(Matte(matte.alpha), path))
    data[20] ^= 1
    path.write_bytes(data)
    assert torch.equal(Matte.load(path, 8).alpha, matte.alpha[8:])
    with pytest.raises(InputError, match=r"m\.dxm: the file is damaged: the checksum of chunk 0"):
        Matte.load(path, 7, 9)


def test_every_mutation_is_refused(path):
    data, rng = VERSION_1.read_bytes(), np.random.default_rng(1)
    for at in [*range(14), *range(len(data) - 18, len(data)), *rng.integers(len(data), size=200)]:
        flipped = bytes([data[at] ^ 1 << rng.integers(8)])
        for tail in (flipped + data[at + 1 :], b"", data[at + 1 :], flipped + data[at:]):
            path.write_bytes(data[:at] + tail)
            with pytest.raises(InputError, match=r"m\.dxm"):
                Matte.load(path)


def test_nonsense_under_right_checksums_is_refused_or_harmless(path):
    data, rng = VERSION_1.read_bytes(), np.random.default_rng(2)
    start = len(data) - 16 - struct.unpack("<I", data[-8:-4])[0]
    parts, refused = (data[:12], zlib.decompress(data[start:-16], -15), data[-16:-8]), 0
    for _ in range(600):
        head, index, counts = changed = [bytearray(part) for part in parts]
        victim = changed[rng.choice([0, 1, 1, 2])]
        victim[rng.integers(len(victim))] = rng.choice([0, 1, 255, rng.integers(256)])
        index = zlib.compress(index, wbits=-15)
        path.write_bytes(resealed(head + data[12:start] + index + counts + struct.pack("<II", len(index), 0)))
        try:
            backdrop = Matte.load(path).backdrop
        except InputError:
            refused += 1
        else:
            assert backdrop.plates[backdrop.scene].shape[0] == len(backdrop.gain)
    assert refused > 200


@pytest.mark.parametrize("hard", [False, True])
def test_the_decoder_stays_within_its_pictures_whatever_it_reads(hard):
    rng = np.random.default_rng(3)
    for data in [b"", b"\xff" * 4000, b"\0" * 4000, *(rng.bytes(rng.integers(4000)) for _ in range(200))]:
        guarded = np.full((5, *rng.integers(1, 70, 2)), 7, np.uint8)
        planes.decode(data, hard, guarded[1:4])
        assert (guarded[[0, 4]] == 7).all()
    assert not planes.decode(b"\x55" * 8, hard, np.empty((8, 500, 500), np.uint8))


def test_oversized_newer_and_foreign_files_are_refused_by_cause(path):
    data = saved(Matte(torch.zeros(80, 1, 1, dtype=torch.uint8)), path)
    for content, cause in [
        (resealed(data[:6] + struct.pack("<HH", 65535, 2) + data[10:]), "pixels a side"),
        (resealed(data[:6] + struct.pack("<HH", 2**14, 2**14) + data[10:]), "over the limit of 134,217,728 pixels"),
        (resealed(data[:6] + struct.pack("<HH", 2**14, 2**13) + data[10:]), "8 GiB for one read"),
        (resealed(data[:-16] + struct.pack("<I", 2**32 - 1) + data[-12:]), "1,000,000 frames"),
        (data[:4] + b"\3" + data[5:], "version 3; it needs a newer"),
        (b"RIFF" * 99, "not a .dxm file"),
        (b"", "empty"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            Matte.load(path)
    with pytest.raises(InputError, match="No such file"):
        Matte.load(path.with_name("absent.dxm"))


def test_a_failed_write_leaves_the_old_file(matte, path):
    before = saved(matte, path)
    with pytest.raises(InputError, match="changes in size or kind at frame 21"), write_dxm(path) as writer:
        writer.write(matte)
        writer.write(Matte(matte.alpha))
    with pytest.raises(InputError, match="no frames"):
        matte[:0].save(path)
    with pytest.raises(InputError, match="between 0 and 1"):
        matte.replace(frame_confidence=matte.frame_confidence * torch.nan).save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]
