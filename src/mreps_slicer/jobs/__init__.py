"""What the worker runs. Nothing here imports slicer or qt.

A job is a function of a progress callback and typed arguments. Its arguments and its value are of the
types that `mreps.io.stored.records` stores.
"""
