"""Recipe -> drawn parameters -> frames."""

from typing import TYPE_CHECKING

from dxm2vts import lazy

if TYPE_CHECKING:
    from dxm2vts.synthesis.audio import mix_audio
    from dxm2vts.synthesis.backgrounds import BackgroundPool
    from dxm2vts.synthesis.geometry import moves
    from dxm2vts.synthesis.labels import move_boxes, move_masks, move_points
    from dxm2vts.synthesis.presets import PRESETS, SEVERITIES
    from dxm2vts.synthesis.recipe import Recipe, severity
    from dxm2vts.synthesis.record import Record, check_record, draw, needs_face
    from dxm2vts.synthesis.render import apply, apply_batch, composite
    from dxm2vts.synthesis.take import Take, synthesise

__all__ = [
    "PRESETS",
    "SEVERITIES",
    "BackgroundPool",
    "Recipe",
    "Record",
    "Take",
    "apply",
    "apply_batch",
    "check_record",
    "composite",
    "draw",
    "mix_audio",
    "move_boxes",
    "move_masks",
    "move_points",
    "moves",
    "needs_face",
    "severity",
    "synthesise",
]

# Loaded on first use, so that reading a recipe and drawing from it need no torch.
_HOMES = {
    "audio": ("mix_audio",),
    "backgrounds": ("BackgroundPool",),
    "geometry": ("moves",),
    "labels": ("move_boxes", "move_masks", "move_points"),
    "presets": ("PRESETS", "SEVERITIES"),
    "recipe": ("Recipe", "severity"),
    "record": ("Record", "check_record", "draw", "needs_face"),
    "render": ("apply", "apply_batch", "composite"),
    "take": ("Take", "synthesise"),
}
__getattr__ = lazy.loader(__name__, _HOMES)
