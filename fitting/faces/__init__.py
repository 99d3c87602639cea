"""Fit the head that finds five points in a view of a face."""
