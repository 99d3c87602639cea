"""Face trackers, detectors and landmark models, measured on damascened clips."""

from dxm2vts.tracking.measures import iou
from dxm2vts.tracking.results import Tracking
from dxm2vts.tracking.run import track

__all__ = ["Tracking", "iou", "track"]
