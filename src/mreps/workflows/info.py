"""The verb `info`."""

from mreps.io.describe import describe
from mreps.io.files import Source
from mreps.workflows.inputs.listing import anchored


def info(path: Source) -> str:
    """Say what a file or folder holds: series, ROIs, segments, or a prior's organs and training.

    Parameters
    ----------
    path
        An image, labels, a DICOM folder, markups, a manifest, a prior or a result.

    Returns
    -------
    str
        A few lines, which name no patient.

    Examples
    --------
    >>> "label map, 3 values" in mreps.info("new/labels/day07.nii.gz")
    True
    """
    return describe(anchored(path))
