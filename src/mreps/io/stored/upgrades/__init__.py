"""The steps from each version of a format to the next. Nothing else knows an earlier version.

A step takes an archive's tree and what loads its arrays, and returns the tree of the next version.
"""
