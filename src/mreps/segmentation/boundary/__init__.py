"""A result's one boundary: its offsets, its trimming, and moving parts of it."""
