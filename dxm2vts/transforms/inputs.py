"""Finding the picture and its companions in whatever a transform is given, and putting the results back."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import PIL.Image
from torch import Tensor
from torch.utils._pytree import MappingKey, TreeSpec, tree_flatten, tree_flatten_with_path, tree_unflatten
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image

from dxm2vts.errors import InputError
from dxm2vts.masks.matte import Matte, MatteBatch
from dxm2vts.synthesis.geometry import frame_times
from dxm2vts.synthesis.pixels import check_frames, plain

_PICTURE_KEYS = ("video", "clip", "frames", "image")
_PICTURES = (tv_tensors.Image, tv_tensors.Video, PIL.Image.Image)


class Inputs:
    """`clips` is always (B, T, C, H, W); `batched` says whether the caller's picture had the B."""

    def __init__(self, given: Any, channels: tuple[int, ...]) -> None:
        self.leaves: list[Any]
        self._structure: TreeSpec | None
        self.leaves, self._structure = ([given], None) if isinstance(given, Tensor) else tree_flatten(given)
        self.fields: Mapping[str, Any] = given if isinstance(given, Mapping) else {}
        self._plain = dict(given) if self.fields else given
        self.place = self._find_picture()
        picture = self.leaves[self.place]
        if isinstance(picture, PIL.Image.Image) and picture.mode not in ("RGB", "L"):
            raise InputError(f"expected a picture in the mode RGB or L, got {picture.mode}; use its convert()")
        frames = pil_to_tensor(picture) if isinstance(picture, PIL.Image.Image) else picture
        check_frames(frames, "clip", "(C, H, W), (T, C, H, W) or (B, T, C, H, W)", (3, 4, 5), channels)
        self._shape = frames.shape
        others = [leaf for leaf in self.leaves[self.place + 1 :] if type(leaf) is Tensor and leaf.ndim == frames.ndim]
        others = [leaf for leaf in others if (leaf.dtype, leaf.shape[-3]) == (frames.dtype, frames.shape[-3])]
        others = [leaf for leaf in others if leaf.shape == frames.shape or leaf.shape[-1] > 4]  # Not points or boxes.
        if others and not self.fields:
            raise InputError(f"expected one picture, got {1 + len(others)}; torch.stack makes a clip of frames")
        mattes = [leaf for leaf in self.leaves if isinstance(leaf, Matte | MatteBatch)]
        self.batched = frames.ndim == 5 or (frames.ndim == 4 and self._is_batch_of_images(mattes))
        self.clips = plain(frames)
        if frames.ndim < 5:
            self.clips = self.clips[:, None] if self.batched else self.clips[(None,) * (5 - frames.ndim)]
        self.mattes = _as_batch(mattes, self.clips.shape[1])
        if self.mattes is None and self.fields.get("matte") is not None:
            raise InputError(
                f"matte: expected a Matte, such as Matte(alpha), got {type(self.fields['matte']).__name__}"
            )

    def _find_picture(self) -> int:
        if len(self.leaves) == 1 and not self.fields:
            return 0
        named = [self.fields[key] for key in _PICTURE_KEYS if isinstance(self.fields.get(key), Tensor)]
        named = [tensor for tensor in named if tensor.ndim >= 3] or named
        typed = [leaf for leaf in self.leaves if isinstance(leaf, _PICTURES)]
        found = typed + [tensor for tensor in named if tensor.ndim >= 3 or not typed]
        places = [i for i, leaf in enumerate(self.leaves) if any(leaf is picture for picture in found)]
        if not places and not self.fields and self.leaves:
            return 0
        if len(places) != 1:
            raise InputError(
                f"expected one picture in the sample, got {len(places)}: a tv_tensors.Image or Video, "
                f"or a tensor under one of the keys {', '.join(_PICTURE_KEYS)}"
            )
        return places[0]

    def _is_batch_of_images(self, mattes: list[Any]) -> bool:
        picture = self.leaves[self.place]
        if isinstance(picture, tv_tensors.Image) or picture is self.fields.get("image"):
            return True
        return len(mattes) > 1 or any(isinstance(matte, MatteBatch) and matte.frames == 1 for matte in mattes)

    def per_clip(self, key: str, default: Any, shape: tuple[int, ...] = ()) -> np.ndarray:
        """The sample's numbers under `key`, as (B, *shape)."""
        given = self.fields.get(key)
        if given is None:
            return np.array([default] * len(self.clips), np.float64)
        numbers = np.asarray(given.cpu().double() if isinstance(given, Tensor) else given, np.float64)
        if numbers.size not in (math.prod(shape), len(self.clips) * math.prod(shape)):
            raise InputError(f"{key}: expected the shape {shape} for each clip, got {numbers.shape}")
        return np.broadcast_to(numbers.reshape(-1, *shape), (len(self.clips), *shape))

    def times(self) -> np.ndarray:
        """(B, T): seconds since each clip's first frame."""
        length = self.clips.shape[1]
        times = self.per_clip("times", frame_times(length), (length,))
        return times - times[:, :1] if "times" in self.fields else times

    def names(self) -> list[str]:
        """For each leaf, the innermost key that it lies under."""
        paths = [path for path, _ in tree_flatten_with_path(self._plain)[0]] if self._structure else [()]
        return [next((str(key.key) for key in path[::-1] if isinstance(key, MappingKey)), "") for path in paths]

    def rebuilt(self, clips: Tensor, leaves: list[Any]) -> Any:
        """What was given, with `leaves` for its own, and `clips` for its picture."""
        picture, result = self.leaves[self.place], clips.view(self._shape)
        if isinstance(picture, PIL.Image.Image):
            result = to_pil_image(result)
        elif isinstance(picture, tv_tensors.TVTensor):
            result = tv_tensors.wrap(result, like=picture)
        if self._structure is None:
            return result
        return tree_unflatten([*leaves[: self.place], result, *leaves[self.place + 1 :]], self._structure)


def _as_batch(mattes: list[Any], length: int) -> MatteBatch | None:
    if not mattes:
        return None
    if len(mattes) > 1:
        return MatteBatch.stack(
            [one for matte in mattes for one in (matte if isinstance(matte, MatteBatch) else [matte])]
        )
    return mattes[0] if isinstance(mattes[0], MatteBatch) else MatteBatch((mattes[0],), max(length, 1))
