"""The benchmarks' inputs. Real scans come from ../shared; without it the phantom stands in."""

import sys
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks import sets
from benchmarks.priors import trained
from benchmarks.sets import ROOT, SHARED, Study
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


@dataclass
class DataSet:
    title: str
    root: Path
    train: list[str]
    test: list[str]
    organs: dict[str, int]
    organ: str  # the one that is timed alone
    store: Path  # of its priors
    modality: str = "CT"

    @classmethod
    def of(cls, title: str, study: Study, organ: str):
        return cls(title, study.root, *study.split, study.values, organ, study.store, study.index["modality"])

    def file(self, kind, case):
        return self.root / kind / f"{case}.nii.gz"

    def files(self, kind, cases):
        return [self.file(kind, case) for case in cases]

    def options(self, *organs):
        return ["--organ", *(f"{name}={self.organs[name]}" for name in organs or [self.organ])]


class Bench:
    """Makes each input when it is first needed. `smoke` makes them tiny."""

    def __init__(self, work, smoke):
        self.work, self.smoke, self._numbers = work, smoke, count()
        self.real = SHARED.is_dir() and not smoke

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
        """One patient's days, with a prior from the first."""
        if self.real:
            return DataSet.of("simulated days", sets.ONE_DAY, "prostate")
        return self._phantom("phantom days", 1)

    @cached_property
    def population(self):
        if self.real:
            return DataSet.of("brain MR", sets.HIPPOCAMPUS, "hippocampus")
        return self._phantom("several phantom days", 3 if self.smoke else 15, prostate=LABELS["prostate"])

    @property
    def sets(self):
        if not self.real:
            return [self.days]
        prostate = DataSet.of("pelvic MR", sets.PROSTATE, "prostate")
        return [self.population, prostate, self.days, DataSet.of("abdomen CT", sets.ABDOMEN_CT, "liver")]

    def training(self, data):
        """Return the file of a prior of all the set's organs, and the record of its training."""
        organs = data.options(*data.organs)[1:]
        return trained(data.store, *self.labelled(data, data.train), organs)

    def prior(self, data):
        return self.training(data)[0]

    def truth(self, data, case, organ):
        return read_masks(data.file("labels", case), named_organs(data.organs))[organ]

    def contours(self, data, case):
        """Return a label map of the organ on three slices."""
        truth, path = self.truth(data, case, data.organ), self.new() / f"{case}.nii.gz"
        drawn = three_slices(truth, axial=data.modality == "CT").array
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

    def _phantom(self, title, training, **organs):
        root, numbers = self.new(), range(training + (2 if self.smoke else 8))
        images, _ = write_days(root, numbers, spacing=COARSE if self.smoke else SPACING)
        names = [image.name.removesuffix(".nii.gz") for image in images]
        return DataSet(
            title, root, names[:training], names[training:], organs or LABELS, "prostate", self.new()
        )


def padded(volume, shape, value=-1000):
    extra = np.maximum(np.array(shape) - volume.grid.shape, 0)
    array = np.pad(volume.array, np.c_[extra // 2, extra - extra // 2], constant_values=value)
    return Volume(array, volume.index_to_world @ affine(shift=-(extra // 2)))


def load_case(root, name, organs):
    return Case(read_scan(root / f"images/{name}.nii.gz"), read_masks(root / f"labels/{name}.nii.gz", organs))
