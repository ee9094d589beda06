"""The generated example: days of one phantom patient, kept in Slicer's cache."""

import filecmp
import shutil
from itertools import count
from pathlib import Path

from mreps.base.progress import Progress, part
from mreps.imaging.volume import Scan
from mreps.io.files import atomic
from mreps.io.stored.drafts import drafting, publish
from mreps.phantoms.pelvis import LABELS, SPACING, pelvis_day
from mreps.phantoms.phantom import Phantom
from mreps.workflows.demo import write_days
from mreps.workflows.train import train
from mreps.workflows.treatment.example import write_export

DAYS, COURSE_DAYS = 4, range(5, 8)
EXPORT, COURSE = "export", "course"  # folders of a patient's DICOM files, and for what is made of them
ORGANS = ", ".join(f"{name}={value}" for name, value in LABELS.items())


def new_day() -> Phantom:
    return pelvis_day(DAYS + 1)


def training_days(progress: Progress, folder: str) -> tuple[str, str]:
    """Write the labelled days; return the folders of the images and of the labels."""
    images, labels = write_days(Path(folder), range(1, DAYS + 1), progress=progress)
    return str(images[0].parent), str(labels[0].parent)


def day_and_prior(progress: Progress, folder: str) -> tuple[Scan, str]:
    """Return a new day, and a fresh copy of the prior of the earlier ones, which is trained only once.

    The folder also gets a plan with its dose, and a few treatment days, as DICOM.
    """
    trained = Path(folder, "trained.mprior")
    if not trained.is_file():
        days = training_days(part(progress, 0, 0.1), folder)
        train(*days, LABELS, out=trained, progress=part(progress, 0.1, 1))
    if not Path(folder, EXPORT).is_dir():
        with drafting(Path(folder)) as draft:
            write_export(draft / EXPORT, COURSE_DAYS, SPACING)
            publish(draft)
    copies = (Path(folder, f"example{f'-{number}' * (number > 1)}.mprior") for number in count(1))
    copy = next(
        one for one in copies if not one.exists() or filecmp.cmp(one, trained)
    )  # not one that has grown
    with atomic(copy) as draft:
        shutil.copyfile(trained, draft)
    return Scan(new_day().scan.channels, "ct"), str(copy)
