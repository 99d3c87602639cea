"""Reviewing a build or a folder of masks: a static page to read, and a server to watch, decide and mend."""

from typing import TYPE_CHECKING

from dxm2vts import lazy

if TYPE_CHECKING:
    from dxm2vts.build.review.static import review

__all__ = ["review"]

# Loaded on first use: deciding, and listing a build's clips, need no torch.
__getattr__ = lazy.loader(__name__, {"static": ("review",)})
