"""The verb `info`."""

from mreps.io.describe import describe
from mreps.io.files import Source
from mreps.workflows.inputs.listing import anchored


def info(path: Source) -> str:
    """Say what a file or folder holds: series, ROIs, segments, or a prior's organs and training."""
    return describe(anchored(path))
