"""What the words of a path say: whose scan it is, and whether it is an image or labels.

The command line uses this before NumPy loads.
"""

import os
import re
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

_SEGMENTATION = "seg|segs|segm|segmentations?|dseg|aseg|labels?|labelmaps?|lbl|gt|truth|annotations?"
_MASK = "masks?|rois?"
_IMAGE = (
    "images?|imgs?|imaging|volumes?|vol|scans?|ct|cbct|mri?|pet|t[12](?:w|ce|c|n|f|gd)?|flair|pdw?|adc|dwi"
)
_ROLE = re.compile(rf"(?<![^\W\d_])(?:(?:{_IMAGE}|{_SEGMENTATION}|{_MASK})(?![^\W\d_]))", re.I)
_ENTITY = re.compile(r"_(?:desc|label|seg|space)-[^_]+|_0000$")  # of BIDS, and nnU-Net's first channel
_HOLDERS = re.compile(rf"anat|nifti|nii|{_IMAGE}|{_SEGMENTATION}|{_MASK}", re.I)


def label_rank(name: str) -> int:
    """Return 2 for a name that says "segmentation", 1 for "mask", which may be the whole head's, or 0."""
    ranks = ((2, _SEGMENTATION), (1, _MASK))
    return next(
        (rank for rank, words in ranks if re.search(rf"(?<![^\W\d_])({words})(?![^\W\d_])", name, re.I)), 0
    )


def subject_key(name: str) -> tuple[str, ...]:
    """Return a name's words less those for an image or labels: `s01_t1` and `s01_seg` give `s01`."""
    return tuple(re.findall(r"[^\W_]+", _ROLE.sub(" ", _ENTITY.sub("", name)).casefold()))


def is_holder(name: str) -> bool:
    """Whether a folder's name says what it holds, as `anat` or `labels` does, and not whose that is."""
    return bool(_HOLDERS.fullmatch(name))


def subject_of(folder: Path, root: Path) -> str:
    """Name a subject after the folders down from `root`: `sub-01/ses-2/anat` gives `sub-01_ses-2`."""
    parts = folder.relative_to(root).parts
    first = next((k for k, part in enumerate(folder.parts) if part.startswith("sub-")), None)
    if first is not None and first >= len(root.parts) - 2:  # the root may be a subject's, or a session's
        parts = tuple(part for part in folder.parts[first:] if part.startswith(("sub-", "ses-")))
    return "_".join(part for part in parts if not is_holder(part)) or "_".join(parts) or root.name


def two_runs(words: Sequence[str], *, of_images: bool) -> tuple[Sequence[str], Sequence[str]]:
    """Part the paths of two arguments, each of which a shell may have expanded to many.

    They part where their kind, a folder or a word of their names changes, if it does so just once. Failing
    that, all are the first argument's.
    """
    paths = [Path(os.path.abspath(word)) for word in words]  # noqa: PTH100 (a link keeps its place)
    if len(paths) == 2:
        return words[:1], words[1:]
    features: list[Callable[[Path], object]] = [
        Path.is_dir,
        lambda path: bool(label_rank(path.name)),
        *(lambda path, depth=depth: path.parent.parts[: depth + 1] for depth in range(len(paths[0].parts))),
        lambda path: path.parent.name,
        lambda path: path.name,
        lambda path: path.suffix,
        lambda path: re.findall(r"[^\W\d_]+", path.name),
        lambda path: re.split(r"[-_ ]", path.name)[-1],
    ]
    for feature in features:
        first, *others = (len(list(run)) for _, run in groupby(paths, feature))
        mixed = of_images and any(label_rank(path.name) for path in paths[:first])
        if len(others) == 1 and not mixed:
            return words[:first], words[first:]
    return words, []
