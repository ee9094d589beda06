"""Mending a result with points, contours and paint."""
