"""Organs' masks and contours, from whatever holds them."""
