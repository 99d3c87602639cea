"""Where the manual has users find `choose_device`."""

from dxm2vts.backend.device import choose_device

__all__ = ["choose_device"]
