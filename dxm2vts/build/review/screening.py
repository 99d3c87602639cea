"""One clip that is being watched or mended."""

import struct
import threading
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dxm2vts.build.review.catalogue import Catalogue
from dxm2vts.build.review.clips import Clip, stamp_of
from dxm2vts.build.review.mending import Draft, HintFiles, draft_of
from dxm2vts.build.review.page import PICTURES
from dxm2vts.build.review.reels import BLOCK, Reel, certainty, cut_out, jpeg, output_of, source_of
from dxm2vts.corpus.mattes import key_to_file
from dxm2vts.corpus.stamps import checksum, digest
from dxm2vts.errors import InputError, described
from dxm2vts.masks.doubt import WORDS, Doubt
from dxm2vts.masks.dxm import DxmReader
from dxm2vts.masks.matte import Matte
from dxm2vts.masks.pairing import Pairing
from dxm2vts.segmentation.hints import Hints
from dxm2vts.segmentation.preview import Preview

_KEPT_TRIALS = 4
_keying = threading.Lock()  # One whole clip at a time leaves cores for a build.


class Screening:
    def __init__(self, catalogue: Catalogue, clip: Clip) -> None:
        self._catalogue, self._clip, self._stored = catalogue, clip, clip.open_mask()
        self._method = (not catalogue.is_build and self._stored and self._stored.method) or catalogue.method
        self._output = lru_cache(2)(lambda variant: output_of(clip, clip.outputs[variant], catalogue.own(PICTURES)))
        self._previewing = threading.Lock()

    def describe(self, draft: Draft | None) -> dict[str, Any]:
        """What can be shown. With a `draft`, of the matte that the next build would make of it."""
        clip, layers, notes = self._clip, {}, []
        facts: dict[str, Any] = {"version": clip.version, "block": BLOCK, "confidence": [], "doubts": [], "worst": 0}
        try:
            layers["source"] = _shape(self._source)
            if pairing := self._pairing(draft):
                layers["cut-out"] = layers["matte"] = layers["source"]
                facts |= _timeline(pairing)
                if draft is None and self._stored is None and not self._is_judged(pairing.reader.path):
                    notes.append("This is not the matte that the build judged: build again before you accept it.")
        except (InputError, OSError) as error:
            if draft is not None:
                raise
            notes.append(described(error))
        for variant in clip.outputs:
            try:  # The variants of a clip have one shape.
                first = next((shape for name, shape in layers.items() if name.startswith("variant")), None)
                layers[f"variant {variant}"] = first or _shape(self._output(variant))
            except (InputError, OSError) as error:
                notes.append(described(error))
        facts |= {"canMend": clip.is_keyed and "source" in layers, "points": [], "others": []}
        files = HintFiles(self._catalogue, clip)
        facts["hasHints"] = bool(files.own or files.beside)
        try:
            hints = files.load()
            others = [name for name in ("colours", "mask", "empty") if getattr(hints, name)]
            facts |= {"points": draft_of(hints), "others": others, "hasHints": bool(hints)}
        except InputError as error:
            notes.append(str(error))
        if files.own and self._stored and files.own.stat().st_mtime > self._stored.path.stat().st_mtime:
            notes.append("Its hints are newer than this matte: the next build keys it again.")
        return facts | {"layers": layers, "notes": notes}

    def block(self, layer: str, index: int, ground: str, draft: Draft | None) -> bytes:
        """JPEG frames, each after its length."""
        variants = {f"variant {variant}": variant for variant in self._clip.outputs}
        if layer in variants:
            frames = self._output(variants[layer]).block(index)
        else:
            frames = self._source.block(index)
            if layer != "source":
                if (pairing := self._pairing(draft)) is None or layer not in ("cut-out", "matte"):
                    raise InputError(f"{self._clip.name}: has no {layer}")
                frames = _layer(layer, frames, pairing.of(frames, index * BLOCK), ground)
        return b"".join(struct.pack("<I", len(data)) + data for data in map(jpeg, frames))

    def preview(self, layer: str, number: int, ground: str, draft: Draft) -> tuple[bytes, dict[str, Any]]:
        matte, cuts = self._keyed_frame(number, HintFiles(self._catalogue, self._clip).with_draft(draft))
        picture = _layer(layer, self._source.frame(number)[None], matte, ground)[0]
        return jpeg(picture), {"confidence": matte.confidence, "reason": matte.reason, "cuts": cuts}

    def save(self, draft: Draft | None, anyway: bool) -> dict[str, Any]:
        """None withdraws every hint. Those that cut into the person are saved only `anyway`."""
        files = HintFiles(self._catalogue, self._clip)
        hints = Hints() if draft is None else files.with_draft(draft)
        if hints and self._keyed_frame(0, hints)[1] and not anyway:
            return {"cuts": True}
        if not self._catalogue.is_build:
            return {"download": files.download(hints)}
        files.save(hints)
        return {}

    @cached_property
    def _source(self) -> Reel:
        return Reel(source_of(self._clip, self._stored))

    @cached_property
    def _preview(self) -> Preview:
        return Preview(self._source.frame, self._method)

    def _keyed_frame(self, number: int, hints: Hints) -> tuple[Matte, bool]:
        with self._previewing:
            return self._preview.key(number, hints)

    def _is_judged(self, mask: Path) -> bool:
        return any(row.checksums.get("mask") == checksum(mask) for row in self._clip.rows)

    def _pairing(self, draft: Draft | None) -> Pairing | None:
        """A build does not store a doubtful matte over one that has outputs, so that is keyed again here."""
        if draft is None and (self._stored or not any("mask" in row.checksums for row in self._clip.rows)):
            return Pairing(self._stored, self._source.video) if self._stored else None
        files = HintFiles(self._catalogue, self._clip)
        hints, folder = files.load() if draft is None else files.with_draft(draft), self._catalogue.own(PICTURES)
        facts = [self._clip.version, self._method, hints.to_toml(folder), *map(stamp_of, hints.pictures())]
        if not (path := folder / f"trial-{digest(facts)}.dxm").exists():
            with _keying:
                if not path.exists():
                    with suppress(OSError):
                        for old in sorted(folder.glob("trial-*.dxm"), key=lambda p: -p.stat().st_mtime)[_KEPT_TRIALS:]:
                            old.unlink()
                    key_to_file(self._source.video, path, self._method, hints, torch.device("cpu"))
        return Pairing(DxmReader(path), self._source.video)


def _shape(reel: Reel) -> dict[str, float]:
    video, info = reel.video, reel.video.info
    sides = {"width": info.width, "height": info.height, "aspect": float(info.aspect)}
    return sides | {"frames": len(video), "rate": float(info.rate)}


def _timeline(pairing: Pairing) -> dict[str, Any]:
    reader = pairing.reader
    numbers = slice(None) if pairing.numbers is None else pairing.numbers.numpy()
    return {
        "confidence": [round(value, 3) for value in reader.frame_confidence.numpy()[numbers].tolist()],
        "doubts": reader.frame_doubt.numpy()[numbers].tolist(),
        "words": {int(doubt): words for doubt, words in WORDS.items() if doubt != Doubt.NONE},
        "worst": int(certainty(reader)[numbers].argmin()),
        "verdict": {"confidence": reader.confidence, "reason": reader.reason},
    }


def _layer(layer: str, frames: Tensor, matte: Matte, ground: str) -> Tensor:
    return matte.alpha[:, None] if layer == "matte" else cut_out(frames, matte, ground)
