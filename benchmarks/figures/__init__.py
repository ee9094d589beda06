"""Measures the tables of docs/figures.md and of the README, and writes them there."""
