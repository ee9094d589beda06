"""The papers' image match, by regional intensity quantile functions."""
