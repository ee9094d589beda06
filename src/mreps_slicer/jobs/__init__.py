"""What the worker runs. Nothing here imports slicer or qt.

A job is a function of a progress callback and its own arguments, which travel pickled, as its value does.
"""
