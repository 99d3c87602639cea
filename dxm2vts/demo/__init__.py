"""Drawn studio footage and scenes, for the demo, the tests and the notebooks. The same seed gives the same pictures."""

from dxm2vts.demo.studio import Footage, film, studio_clip
from dxm2vts.demo.voice import FRAME_RATE, SAMPLE_RATE, speech
from dxm2vts.reports.sheet import contact_sheet
from dxm2vts.synthesis.drawn.scenery import scene

__all__ = ["FRAME_RATE", "SAMPLE_RATE", "Footage", "contact_sheet", "film", "scene", "speech", "studio_clip"]
