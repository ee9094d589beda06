"""Rigid and similarity registration: a search over all shifts, then refinement on probe points."""
