"""The `.dxm` file, as docs/mask-format.md defines it."""

from dxm2vts.masks.dxm.reader import DxmReader
from dxm2vts.masks.dxm.writer import DxmWriter, write_dxm

__all__ = ["DxmReader", "DxmWriter", "write_dxm"]
