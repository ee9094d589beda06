"""The benchmarks' inputs. Real scans come from ../shared; without it the phantom stands in."""

import json
import sys
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

import mreps
from benchmarks.timing import python
from mreps.imaging.sections import three_slices
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.images.scans import read_scan, write_volume
from mreps.io.labels.masks import read_masks
from mreps.phantoms.ellipsoids import random_ellipsoids
from mreps.phantoms.pelvis import COARSE, LABELS, SPACING
from mreps.training.cases import Case
from mreps.workflows.demo import write_days
from mreps.workflows.inputs.organs import named_organs

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
DAYS = ROOT / "build" / "bench" / "days"  # kept between runs


@dataclass
class DataSet:
    title: str
    root: Path
    train: list[str]
    test: list[str]
    organs: dict[str, int]
    organ: str  # the one that is timed alone

    def file(self, kind, case):
        return self.root / kind / f"{case}.nii.gz"

    def files(self, kind, cases):
        return [self.file(kind, case) for case in cases]

    def options(self, *organs):
        return ["--organ", *(f"{name}={self.organs[name]}" for name in organs or [self.organ])]


class Bench:
    """Makes each input when it is first needed. `smoke` makes them tiny."""

    def __init__(self, work, smoke):
        self.work, self.smoke, self._numbers, self._priors = work, smoke, count(), {}
        self.real = SHARED.is_dir() and not smoke
        self.training_cases, self.test_cases = (2, 2) if smoke else (15, 30)

    def new(self, ending=""):
        return self.work / f"{next(self._numbers)}{ending}"

    def folder(self, files, copies=1):
        folder = self.new()
        folder.mkdir()
        for file in files:
            for copy in range(copies):
                (folder / f"{copy or ''}{file.name}").symlink_to(file)
        return folder

    def labelled(self, data, cases):
        return [self.folder(data.files(kind, cases)) for kind in ("images", "labels")]

    @cached_property
    def days(self):
        if self.real:
            if not (DAYS / "dataset.json").exists():
                scan = (
                    SHARED / "data/pelvis" / kind / "pelvic_ref_005.nii.gz" for kind in ("images", "labels")
                )
                python(SHARED / "tools/simulate_days.py", *scan, DAYS)
            return self._read("simulated days", DAYS, "prostate")
        root, numbers = self.new(), range(self.training_cases + min(self.test_cases, 8))
        images, _ = write_days(root, numbers, spacing=COARSE if self.smoke else SPACING)
        names = [image.name.removesuffix(".nii.gz") for image in images]
        split = self.training_cases
        return DataSet("phantom days", root, names[:split], names[split:], LABELS, "prostate")

    @cached_property
    def hippocampus(self):
        return self._read("hippocampus", SHARED / "data/hippocampus", "hippocampus")

    @property
    def sets(self):
        return [self.hippocampus, self.days] if self.real else [self.days]

    def prior(self, data):
        """Return the file of a prior of all the set's organs."""
        if data.title not in self._priors:
            path = self._priors[data.title] = self.new(".mprior")
            mreps.train(*self.labelled(data, data.train), data.organs, out=path)
        return self._priors[data.title]

    def truth(self, data, case, organ):
        return read_masks(data.file("labels", case), named_organs(data.organs))[organ]

    def contours(self, data, case):
        """Return a label map of the organ on three slices."""
        truth, path = self.truth(data, case, data.organ), self.new() / f"{case}.nii.gz"
        drawn = three_slices(truth, axial=data is self.days).array
        write_volume(path, truth.with_array(drawn * np.uint8(data.organs[data.organ])))
        return path

    def ellipsoids(self, number):
        folder = self.new()
        for index, shape in enumerate(random_ellipsoids(number)):
            write_volume(folder / f"e{index:03}.nrrd", shape.mask())
        return folder

    def series(self, shape):
        """Return a DICOM folder of the first test day, padded with air to this shape."""
        sys.path.insert(0, str(ROOT / "Testing"))
        from support.clinic import save_series

        folder = self.new()
        save_series(folder, padded(read_scan(self.days.file("images", self.days.test[0])).image, shape))
        return folder

    def _read(self, title, root, organ):
        index = json.loads((root / "dataset.json").read_text())
        organs = {name: int(value) for value, name in index["labels"].items()}
        cases = index["train"][: self.training_cases], index["test"][: self.test_cases]
        return DataSet(title, root, *cases, organs, organ)


def padded(volume, shape, value=-1000):
    extra = np.maximum(np.array(shape) - volume.grid.shape, 0)
    array = np.pad(volume.array, np.c_[extra // 2, extra - extra // 2], constant_values=value)
    return Volume(array, volume.index_to_world @ affine(shift=-(extra // 2)))


def load_case(root, name, organs):
    return Case(read_scan(root / f"images/{name}.nii.gz"), read_masks(root / f"labels/{name}.nii.gz", organs))
