"""The verb `demo`: train on generated treatment days, segment another, and follow a short course."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mreps.base.errors import Occupied
from mreps.base.executor import SERIAL, Executor
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, part, silent, tracked
from mreps.imaging.measures import Measures, compare_masks
from mreps.imaging.sections import three_slices
from mreps.io.files import Source, write_json
from mreps.io.images.scans import write_volume
from mreps.io.stored.drafts import drafting, in_the_way, publish
from mreps.phantoms.pelvis import LABELS, SPACING, pelvis_day
from mreps.phantoms.phantom import Phantom
from mreps.segmentation.prior import Prior
from mreps.workflows.batch import output_folder
from mreps.workflows.course import course
from mreps.workflows.segment import segment
from mreps.workflows.segmentation import Segmentation
from mreps.workflows.train import train
from mreps.workflows.treatment.example import write_export
from mreps.workflows.treatment.sums import Course

TRAINING_DAYS, NEW_DAY = range(1, 7), 7
COURSE_DAYS = range(7, 10)
_PICTURE = "demo.png"


@dataclass(frozen=True, eq=False)
class Demo:
    folder: Path
    prior: Prior
    day: Phantom  # the unseen one, with its truth
    segmentation: Segmentation
    scores: dict[str, Measures]
    course: Course  # of the plan in `export/`

    @property
    def picture(self) -> Path:
        return self.folder / _PICTURE


def demo(
    out: Source = "mreps-demo",
    *,
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Demo:
    """Generate days of a pelvis, train on six of them, segment and draw the seventh, and follow a plan.

    Parameters
    ----------
    out
        The folder for `train/`, `new/`, `pelvis.mprior`, `results/`, `demo.png`, `export/` and `course/`.
    overwrite
        Whether files of those names that hold something else may be replaced.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the cases then run.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Demo
        The prior, the unseen day, its segmentation and its true scores, and the course.

    Examples
    --------
    >>> shown = mreps.demo(".")
    >>> shown.scores["bladder"].dice > 0.9, shown.picture.name
    (True, 'demo.png')
    """
    folder = output_folder(out)
    day, count = pelvis_day(NEW_DAY, spacing=SPACING), len(TRAINING_DAYS)
    with running(jobs, scheduler, progress, cases=count, preload=[__name__]) as (executor, progress):
        with drafting(folder) as draft:
            share = part(progress, 0, 0.1)
            drafts = write_days(
                draft / "train", TRAINING_DAYS, spacing=SPACING, executor=executor, progress=share
            )
            image = folder / _write_new_day(day, draft / "new").relative_to(draft)
            write_export(draft / "export", COURSE_DAYS, SPACING)
            if not overwrite and (others := in_the_way(draft)):
                raise Occupied(f"{folder / min(others)} exists, and is not this demo's.")
            publish(draft, going=[_PICTURE] if overwrite else [])
        images, labels = ([folder / path.relative_to(draft) for path in paths] for paths in drafts)
        file, share = folder / "pelvis.mprior", part(progress, 0.1, 0.7)
        prior = train(images, labels, LABELS, out=file, overwrite=overwrite, jobs=executor, progress=share)
        followed = course(
            folder / "export",
            out=folder / "course",
            prior=prior,
            overwrite=overwrite,
            jobs=executor,
            progress=part(progress, 0.7, 0.95),
        )
    done = segment(
        image, prior, out=folder / "results", overwrite=overwrite, progress=part(progress, 0.95, 1)
    ).only
    scores = {name: compare_masks(done.masks[name], day.masks[name]) for name in done.organs}
    return Demo(folder, prior, day, done, scores, followed)


def write_days(
    folder: Path,
    days: Iterable[int],
    *,
    patient: int = 0,
    spacing: tuple[float, float, float] = SPACING,
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> tuple[list[Path], list[Path]]:
    """Write phantom days to `folder`/images and `folder`/labels; return the two lists of files."""
    numbers = list(days)
    written = executor.map(partial(_write_day, folder, patient, spacing), numbers)
    pairs = list(tracked(written, len(numbers), progress, "Generating a pelvis"))
    return [image for image, _ in pairs], [labels for _, labels in pairs]


def _write_day(
    folder: Path, patient: int, spacing: tuple[float, float, float], day: int
) -> tuple[Path, Path]:
    return _write_phantom(pelvis_day(day, patient=patient, spacing=spacing), folder, day)


def _write_phantom(phantom: Phantom, folder: Path, day: int) -> tuple[Path, Path]:
    image, labels = (folder / kind / f"day{day:02}.nii.gz" for kind in ("images", "labels"))
    write_volume(image, phantom.scan.image)
    write_volume(labels, phantom.labels)
    return image, labels


def _write_new_day(day: Phantom, folder: Path) -> Path:
    """Write it with three slices of each organ and a click, as a user would draw; return its image."""
    image, _ = _write_phantom(day, folder, NEW_DAY)
    drawn = {organ: three_slices(mask, axial=True) for organ, mask in day.masks.items()}
    write_volume(folder / "contours" / image.name, Phantom(day.scan, drawn).labels)
    leftmost = np.argwhere(day.masks["prostate"].array)[-1] + [0.5, 0, 0]
    point = {"label": "click", "position": day.scan.grid.world(leftmost).tolist()}
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": [point]}
    write_json(folder / "click.mrk.json", {"markups": [markup]})
    return image
