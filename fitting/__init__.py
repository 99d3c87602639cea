"""Fits the weights that ship in `dxm2vts/models/`. See docs/fitting.md."""
