"""Everything that the clinician's panel does, for scripts too.

Each method returns a task at once. In Slicer's Python console:

    from MRepSegmentation import MRepSegmentationLogic
    from MRepSegmentationLib.choices import Choices

    logic = MRepSegmentationLogic()
    review = logic.segment(Choices(getNode("CT"), "patient.mprior")).wait()
    logic.edit(review, [[10, -20, 35]], organ="bladder").wait()
    logic.export(review, "results/day3").wait()
    logic.close()
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Concatenate

import numpy as np
from numpy.typing import ArrayLike

from mreps.base.arrays import Array
from mreps.base.choices import Stage
from mreps.base.errors import InputError
from mreps.base.progress import Progress
from mreps.imaging.transforms import apply
from mreps.io.files import RAS_TO_LPS
from mreps.io.names import safe_name
from mreps.io.stored.archive import SCRATCH, write_archive
from mreps.workflows.priors import Summary
from mreps_slicer.jobs import courses, editing, example, handing_over, segmenting
from mreps_slicer.jobs.cache import Inputs
from mreps_slicer.jobs.outcome import Flag, Outcome
from mreps_slicer.logic import Logic, full_path, task
from mreps_slicer.scene import models, nodes, volumes
from mreps_slicer.scene.nodes import RESULT, Node
from MRepSegmentationLib.choices import Choices
from MRepSegmentationLib.review import Review

START = "start"  # the role of the starting surfaces


class MRepSegmentationLogic(Logic):
    def __init__(self) -> None:
        super().__init__(segmenting, editing, handing_over, courses)
        self._reviews: dict[Node, Review] = {}
        self._scan_files = (self.runner.folder / f"scan{number}" for number in count())
        self._scan_file = next(self._scan_files)
        self._scan_stamp: object = None

    def forget(self) -> None:
        super().forget()
        self._reviews.clear()
        self._scan_stamp = None

    def reviews(self, image: Node = None) -> list[Review]:
        """Return the results in the scene, or those of one image, oldest first."""
        return [self._reviews.setdefault(node, Review(node)) for node in nodes.with_role(RESULT, image)]

    @task("Making the example")
    async def load_example(self) -> tuple[Node, Path]:
        """Add a day of the phantom; return it, and a prior trained on the days before."""
        scan, prior = await self.runner.call(example.day_and_prior, str(self.example_folder))
        return volumes.add_scan(scan, "Phantom")[0], Path(prior)

    @task()
    async def describe(self, prior: str | Path) -> Summary:
        return await self.runner.call(handing_over.describe, full_path(prior))

    @task()
    async def preload(self, channels: Sequence[Node]) -> None:
        """Hand an image to the worker ahead of need."""
        await self.runner.call(segmenting.preload, self._inputs(channels, None))

    @task("Placing")
    async def show_start(self, choices: Choices) -> None:
        """Show the starting surfaces, and leave any result as it is."""
        inputs = self._inputs(choices.images, choices.prior)
        outcome = await self.runner.call(
            segmenting.segment, inputs, choices.start(), choices.settings(), "start"
        )
        models.show_outlines(
            START, {f"{name} start": shown.surface for name, shown in outcome.organs.items()}
        )

    @task("Segmenting")
    async def segment(self, choices: Choices, until: Stage = "voxel") -> Review:
        """Run the stages up to "start", "object", "atom" or "voxel". Any `choices.labels` are mended."""
        return await self._segment(choices, partial(segmenting.segment, until=until))

    @task("Checking")
    async def check(self, choices: Choices) -> Review:
        """Judge `choices.labels`, which stay as they are. The result is a copy, which can be edited."""
        return await self._segment(choices, segmenting.check)

    async def _segment(
        self,
        choices: Choices,
        job: Callable[[Progress, Inputs, segmenting.Start, segmenting.Settings], Outcome],
    ) -> Review:
        channels = choices.images
        inputs = self._inputs(channels, choices.prior)
        outcome = await self.runner.call(job, inputs, choices.start(), choices.settings())
        if self._inputs(channels, choices.prior).scan_file != inputs.scan_file:
            raise InputError("The image changed while it was being segmented. Press Segment again.")
        review = self._add(channels, inputs.prior_file, outcome)
        review.set_facts(match=choices.match, other_patient=choices.other_patient)
        review.keep_landmarks(choices.landmarks)
        return review

    @task("Segmenting")
    async def run_stage(self, review: Review, stage: Stage) -> None:
        """Run the stage "object", "atom" or "voxel" on the result as it stands."""
        await self._change(review, segmenting.run_stage, stage, review.facts.get("match", "auto"))

    @task()
    async def open(self, review: Review) -> None:
        """Take up a result that came with a saved scene."""
        await self._open(review)

    @task()
    async def edit(
        self, review: Review, ras: ArrayLike, *, organ: str | None = None, line: bool = False
    ) -> None:
        """Move an organ's boundary, by default the nearest, through points (n, 3), or along their line."""
        await self._open(review)
        points = _lps(ras)
        try:
            await self._change(review, editing.edit, organ or review.outcome.nearest(points[0]), points, line)
        except InputError:
            if nodes.in_scene(review.node):
                review.show_models()  # in place of what `try_edit` showed
            raise
        review.mended = True

    @task()
    async def try_edit(self, review: Review, ras: ArrayLike, *, organ: str, line: bool = False) -> None:
        """Show what `edit` would give."""
        inputs = await self._fit_painting(review)
        tried = await self.runner.call(editing.try_edit, inputs, review.outcome.state, organ, _lps(ras), line)
        review.try_on(organ, *tried)

    @task()
    async def mark_fine(self, review: Review, flag: Flag) -> None:
        """Clear one of `review.outcome.flags`."""
        await self._change(review, editing.mark_fine, flag)
        review.mended = True

    @task()
    async def confirm(self, review: Review, organ: str) -> None:
        """Accept an organ as it stands, so that it is exported and learned whatever its verdict."""
        await self._change(review, editing.confirm, organ)
        review.mended = True

    @task()
    async def set_tolerance(self, review: Review, mm: float) -> None:
        await self._change(review, editing.set_tolerance, float(mm))

    @task()
    async def undo(self, review: Review) -> None:
        await self._go(review, -1)

    @task()
    async def redo(self, review: Review) -> None:
        await self._go(review, 1)

    @task("Adding to the prior")
    async def accept(self, review: Review, *, keep_labels: bool = False) -> None:
        """Add a result to its prior's file, once every flagged patch and failed organ has been dealt with.

        Without `keep_labels`, one that seems shifted, swapped or not the organ is refused.
        """
        inputs, other = await self._fit_painting(review), review.facts.get("other_patient", False)
        self.remark = await self.runner.call(
            handing_over.accept, inputs, review.outcome.state, review.landmarks, other, keep_labels
        )

    @task("Taking the day out")
    async def take_out(self, image: Node, prior: str | Path, channels: Sequence[Node] = ()) -> None:
        self.remark = await self.runner.call(handing_over.take_out, self._inputs([image, *channels], prior))

    @task()
    async def folder_within(self, review: Review, out: str | Path) -> str:
        """Return a folder for a result in `out`: named after its image, and none that another scan has."""
        wanted = Path(review.facts.get("exported", ""))
        if wanted.parent != Path(full_path(out)):
            wanted = Path(full_path(out), safe_name(volumes.name_for_files(review.channels[0])))
        review.check_place()
        return await self.runner.call(
            handing_over.free_folder, self._inputs(review.channels, None), str(wanted)
        )

    @task("Exporting")
    async def export(
        self,
        review: Review,
        folder: str | Path,
        form: str = "seg.nrrd",
        series: str | Path | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write a result folder. For "rtstruct", `series` is the DICOM folder, if Slicer does not know it.

        Without `overwrite`, it raises `mreps.Occupied` where another scan's result or other edits are.
        """
        inputs, image = await self._fit_painting(review), review.channels[0]
        files = (full_path(series),) if series else tuple(volumes.dicom_files(image))
        world_to_series = RAS_TO_LPS @ np.linalg.inv(nodes.to_lps(image))
        revision = review.facts.get("revision")
        to = handing_over.Export(full_path(folder), form, files, world_to_series, revision, overwrite)
        self.remark, revision = await self.runner.call(handing_over.export, inputs, review.outcome.state, to)
        review.set_facts(exported=to.folder, revision=revision)

    @task("Warping")
    async def warp(self, source: Review, target: Review) -> Node:
        """Add the transform that carries what lies on the source's day onto the target's."""
        for review in source, target:
            await self._fit_painting(review)
        states = source.outcome.state, target.outcome.state
        images = volumes.scan_of(source.channels[:1]), volumes.scan_of(target.channels[:1])
        file = await self.runner.call(handing_over.warp, *states, images, str(self.runner.folder))
        node = nodes.read_transform(
            Path(file), f"{source.channels[0].GetName()} to {target.channels[0].GetName()}"
        )
        self.remark = f'Made the transform "{node.GetName()}". Apply it in the Data module.'
        return node

    @task("Segmenting the folder")
    async def segment_folder(
        self, images: str | Path, out: str | Path, choices: Choices, contours: str | Path | None = None
    ) -> tuple[segmenting.CaseRow, ...]:
        """Do what `mreps segment` does, with the prior and the options among `choices`."""
        paths = _folder_paths(images, out, choices, contours)
        return await self.runner.call(segmenting.segment_folder, *paths, choices.settings())

    @task("Mending the folder")
    async def mend_folder(
        self, images: str | Path, out: str | Path, choices: Choices, labels: str | Path
    ) -> tuple[segmenting.CaseRow, ...]:
        """Do what `mreps segment --from` does, with the prior and the options among `choices`."""
        paths = _folder_paths(images, out, choices, labels)
        return await self.runner.call(segmenting.mend_folder, *paths, choices.settings())

    @task("Checking the folder")
    async def check_folder(
        self, images: str | Path, out: str | Path, choices: Choices, labels: str | Path | None = None
    ) -> tuple[segmenting.CaseRow, ...]:
        """Do what `mreps check` does, with the prior and the options among `choices`."""
        paths = _folder_paths(images, out, choices, labels)
        return await self.runner.call(segmenting.check_folder, *paths, choices.settings())

    @task("Opening the case")
    async def open_case(self, case: segmenting.CaseRow) -> Review:
        """Add a case of `segment_folder` and its result to the scene."""
        scan, outcome, revision = await self.runner.call(segmenting.open_case, case)
        review = self._add(volumes.add_scan(scan, case.name), case.prior, outcome)
        review.set_facts(exported=case.folder, revision=revision)
        return review

    @task("Following the course")
    async def follow_course(self, request: courses.Request, overwrite: bool = False) -> courses.Followed:
        """Do what `mreps course` does. The request's paths must be whole."""
        followed = await self.runner.call(courses.follow, request, overwrite)
        self.remark = followed.summary
        return followed

    @task("Opening the day")
    async def open_day(self, followed: courses.Followed, day: courses.DayRow) -> Review:
        """Add a day of `follow_course` and its organs to the scene."""
        scan, outcome, revision = await self.runner.call(courses.open_day, day)
        review = self._add(volumes.add_scan(scan, day.name), followed.prior, outcome)
        review.set_facts(exported=day.folder, revision=revision)
        return review

    @task("Loading the dose")
    async def load_dose(self, followed: courses.Followed) -> tuple[Node, Node]:
        """Add the planning scan and the summed dose, in Gy."""
        scan, dose = await self.runner.call(courses.plan_and_dose, followed)
        self.remark = f"The summed dose reaches {dose.array.max():.1f} Gy. It is carried, not recalculated."
        return volumes.add_scan(scan, "Plan")[0], volumes.add_dose(dose, "Summed dose")

    def _add(self, channels: list[Node], prior: str | None, outcome: Outcome) -> Review:
        """Put a result in the scene. It replaces the image's last one, unless the user has worked on that."""
        nodes.remove(*nodes.with_role(START))
        for earlier in self.reviews(channels[0])[-1:]:
            if earlier.untouched:
                earlier.remove()
            else:
                earlier.set_visible(False)
                self.remark = f'The earlier result is kept, hidden, as "{earlier.node.GetName()}".'
        review = Review.create(channels)
        self._reviews[review.node] = review
        review.set_facts(prior=prior)
        review.push(outcome)
        return review

    def _inputs(self, channels: Sequence[Node], prior: str | Path | None) -> Inputs:
        """Write the images for the worker, unless it has them as they are."""
        stamp = volumes.stamp_of(channels)
        if stamp != self._scan_stamp:
            self._scan_file.unlink(missing_ok=True)
            self._scan_file, self._scan_stamp = next(self._scan_files), None
            write_archive(self._scan_file, volumes.scan_of(channels), SCRATCH)
            self._scan_stamp = stamp
        return Inputs(str(self._scan_file), volumes.grid_of(channels[0]), full_path(prior) or None)

    async def _open(self, review: Review) -> None:
        if not review.opened:
            review.open(await self.runner.call(editing.reopen, review.saved_state, review.grid))

    async def _fit_painting(self, review: Review) -> Inputs:
        """Make the result agree with its segments, as a step of its own; return what its jobs need."""
        await self._open(review)
        while True:
            review.check_place()
            inputs, stamps = self._inputs(review.channels, review.facts["prior"]), review.stamps()
            if not review.painted:
                return inputs
            fitted = await self.runner.call(
                editing.fit_painting, inputs, review.outcome.state, review.masks()
            )
            if review.stamps() != stamps:  # the user painted on meanwhile
                continue
            if fitted is None:
                review.mark_clean()
            else:
                review.push(fitted)
                review.mended = True

    async def _change[**P](
        self,
        review: Review,
        job: Callable[Concatenate[Progress, Inputs, Array, P], Outcome],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        while True:
            inputs = await self._fit_painting(review)
            outcome = await self.runner.call(job, inputs, review.outcome.state, *args, **kwargs)
            if not review.painted:
                return review.push(outcome)

    async def _go(self, review: Review, by: int) -> None:
        await self._fit_painting(review)
        if review.can_go(by):
            review.go(by)


def _folder_paths(
    images: str | Path, out: str | Path, choices: Choices, marks: str | Path | None
) -> tuple[str, str, str | None, str | None]:
    return full_path(images), full_path(out), full_path(choices.prior) or None, full_path(marks) or None


def _lps(ras: Any) -> Array:
    return apply(RAS_TO_LPS, np.array(ras, float).reshape(-1, 3))
