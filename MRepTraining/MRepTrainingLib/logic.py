"""Everything that the training panel does, for scripts too.

Each method returns a task at once. In Slicer's Python console:

    from MRepTraining import MRepTrainingLogic
    from mreps_slicer.jobs.training import Method

    logic = MRepTrainingLogic()
    logic.fit_folders("images", "labels", Method(("bladder=1", "prostate=2"))).wait()
    logic.exclude("day03")
    logic.build("patient.mprior").wait()
    logic.close()
"""

import json
import tempfile
from itertools import count
from pathlib import Path

import numpy as np

from mreps.base.errors import InputError
from mreps.imaging.measures import Measures
from mreps.imaging.volume import Scan, Volume
from mreps.io.stored.archive import SCRATCH, write_archive
from mreps.shape.differences import Difference
from mreps.workflows.priors import Statistics
from mreps_slicer.jobs import example, training
from mreps_slicer.jobs.training import Fits, Method, RoleRow
from mreps_slicer.logic import Logic, full_path, task
from mreps_slicer.scene import nodes
from mreps_slicer.scene.nodes import Node
from MRepTrainingLib import scene_cases

_FITTED, _EXCLUDED = "fitted cases", "mreps.excluded"  # a role, and an attribute of that node
Place = str | Path


class MRepTrainingLogic(Logic):
    def __init__(self) -> None:
        super().__init__(training)
        self._files = (str(self.runner.folder / f"fitted{number}") for number in count())
        self._file = next(self._files)
        self._node: Node = None
        self.fits: Fits | None = None
        self.statistics: Statistics | None = None  # of the prior last built or opened
        self.scores: dict[str, dict[str, dict[str, Measures]]] = {}  # by case, organ and stage
        self.differences: dict[str, dict[str, Difference]] = {}  # by organ and term

    def forget(self) -> None:
        super().forget()
        self._node = self.fits = self.statistics = None
        self.scores, self.differences = {}, {}

    @property
    def saved(self) -> Node:
        """The fitted cases that came with a scene, if they have yet to be opened."""
        found = nodes.with_role(_FITTED)
        return found[-1] if found and found[-1] is not self._node else None

    @property
    def excluded(self) -> tuple[str, ...]:
        return tuple(json.loads(self._node and self._node.GetAttribute(_EXCLUDED) or "[]"))

    def exclude(self, case: str, out: bool = True) -> None:
        """Leave a case out of the prior and of leave-one-out, or take it back in."""
        if case not in self._fits.cases:
            raise InputError(f"There is no fitted case {case}. Choose among: {', '.join(self._fits.cases)}.")
        others = [name for name in self.excluded if name != case]
        self._node.SetAttribute(_EXCLUDED, json.dumps([*others, case] if out else others))
        self.scores, self.differences = {}, {}

    @task("Making the example")
    async def load_example(self) -> tuple[str, str]:
        """Write labelled days of the phantom; return the folders of the images and of the labels."""
        return await self.runner.call(example.training_days, str(self.example_folder))

    @task()
    async def labels_found(self, path: Place) -> tuple[str, ...]:
        return await self.runner.call(training.labels_found, full_path(path))

    @task("Reading the plan")
    async def plan_roles(
        self, images: Place, labels: Place | None = None, roles: tuple[str, ...] = ()
    ) -> tuple[RoleRow, ...]:
        """Return what becomes of each ROI of one scan's RTSTRUCT, if it is fitted with no organ named."""
        return await self.runner.call(
            training.plan_roles, full_path(images), full_path(labels) or None, roles
        )

    @task("Fitting")
    async def fit_folders(
        self, images: Place, labels: Place | None, method: Method, landmarks: Place | None = None
    ) -> Fits:
        file, paths = (
            next(self._files),
            (full_path(images), full_path(labels) or None, full_path(landmarks) or None),
        )
        return self._take(file, await self.runner.call(training.fit_folders, file, *paths, method))

    @task("Fitting")
    async def fit_scene(self, method: Method) -> Fits:
        """Fit the cases that `scene_cases.add_case` has marked."""
        file, cases, files = next(self._files), scene_cases.cases(), {}
        if not cases:
            raise InputError("No case has been taken from the scene. Add at least one.")
        with tempfile.TemporaryDirectory(dir=self.runner.folder, ignore_cleanup_errors=True) as folder:
            for number, (name, labels) in enumerate(cases.items()):
                await self.runner.call(training.report, 0.0, f"Reading {name}")
                files[name] = str(Path(folder, str(number)))
                write_archive(files[name], scene_cases.read_case(name, labels, method.reviewed), SCRATCH)
            return self._take(file, await self.runner.call(training.fit_scene, file, files, method))

    @task("Opening the fits")
    async def open_saved(self) -> None:
        """Take up the fitted cases of a saved scene."""
        if node := self.saved:
            self._node, self._file, self.fits, self.scores = node, next(self._files), None, {}
            self.differences = {}
            nodes.stored_bytes(node).tofile(self._file)
            self.fits = await self.runner.call(training.reopen, self._file)

    @task("Opening the prior")
    async def open_prior(self, prior: Place) -> Fits:
        """Take up a prior's statistics and its cases, which it knows only by number."""
        file = next(self._files)
        fits, statistics = await self.runner.call(training.open_prior, file, full_path(prior))
        self._take(file, fits)
        self.statistics = statistics
        return fits

    @task()
    async def region(self, case: str, organ: str) -> tuple[Scan, Volume]:
        """Return a case's image round an organ, and the organ's label."""
        self._require(case, organ)
        return await self.runner.call(training.case_region, self._file, case, organ)

    @task("Refitting")
    async def refit(self, case: str, organ: str) -> Fits:
        self._require(case, organ)
        file, excluded = next(self._files), self.excluded
        return self._take(
            file, await self.runner.call(training.refit, self._file, file, case, organ), excluded
        )

    @task("Building the prior")
    async def build(
        self, out: Place, pool: Place | None = None, overwrite: bool = False, *, keep_labels: bool = False
    ) -> Statistics:
        """Write the prior of the cases not excluded. `pool` is a folder of other patients' priors.

        Without `overwrite`, it raises `mreps.Occupied` if the file is a prior with any other case.
        Without `keep_labels`, a case whose labels are not on its organs is excluded, and named.
        """
        given = *self._included(), full_path(out), full_path(pool) or None, overwrite, keep_labels
        self.statistics, left_out = await self.runner.call(training.build, *given)
        for case in left_out:
            self.exclude(case)
        remarks = [learned.remark for learned in self.statistics.organs.values() if learned.remark]
        remarks += [f"{case} was left out. {cause}" for case, cause in left_out.items()]
        self.remark = " ".join([f"Saved {Path(out).name}. Choose it in M-rep Segmentation.", *remarks])
        return self.statistics

    @task("Sharing the prior")
    async def share(
        self, prior: Place, out: Place, description: str = "", licence: str = "", overwrite: bool = False
    ) -> None:
        """Write a copy of a population's prior that holds no image or label of any one scan."""
        given = full_path(prior), full_path(out), description, licence, overwrite
        self.remark = await self.runner.call(training.share, *given)

    @task("Leaving one out")
    async def leave_one_out(self, contours: bool = False) -> dict[str, dict[str, dict[str, Measures]]]:
        self.scores = await self.runner.call(training.leave_one_out, *self._included(), contours)
        return self.scores

    @task("Writing the shape study")
    async def export_study(self, folder: Place) -> None:
        self.remark = await self.runner.call(training.export_study, *self._included(), full_path(folder))

    @task("Comparing the groups")
    async def compare_groups(
        self, covariates: Place, test: str, out: Place | None = None
    ) -> dict[str, dict[str, Difference]]:
        """Test columns of a spreadsheet, such as "group + age", on the cases not excluded."""
        self.differences, given = {}, (*self._included(), full_path(covariates), test, full_path(out) or None)
        self.differences, self.remark = await self.runner.call(training.compare_groups, *given)
        return self.differences

    @property
    def _fits(self) -> Fits:
        if self.fits is None:
            raise InputError("No case has been fitted. Press Fit, or open a prior.")
        return self.fits

    def _included(self) -> tuple[str, tuple[str, ...]]:
        return self._file, tuple(name for name in self._fits.cases if name in self.excluded)

    def _require(self, case: str, organ: str) -> None:
        if organ not in self._fits.cases.get(case, ()):
            raise InputError(f"{case} has no fitted {organ}.")

    def _take(self, file: str, fits: Fits, excluded: tuple[str, ...] = ()) -> Fits:
        """Make these the fitted cases, here and in the scene."""
        Path(self._file).unlink(missing_ok=True)
        nodes.remove(*nodes.with_role(_FITTED))
        self._file, self.fits, self.statistics, self.scores = file, fits, None, {}
        self.differences = {}
        self._node = nodes.add_node("Text", "M-rep training fits", _FITTED)
        self._node.SetAttribute(_EXCLUDED, json.dumps(excluded))
        nodes.store_bytes(self._node, np.fromfile(file, np.uint8))
        return fits
