"""Bringing a scan's intensities to the training scans' scale."""
