"""Scans and other volumes, from any source."""
