"""Telling finished work from stale or half-written work."""
