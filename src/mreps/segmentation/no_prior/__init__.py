"""Completing an organ from a few contours and the image alone."""
