"""Read a DICOM Segmentation (PS3.3, A.51): binary, fractional or a label map."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array, norm, unit
from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.dicom.headers import holder, items, number, read_whole, reading_dicom, text
from mreps.io.dicom.pixels import encoding_of, stored_values, unpacked_bits
from mreps.io.dicom.series import Series
from mreps.io.dicom.slices import planes_in
from mreps.io.files import Source, existing

_ON_PLANE = 0.1  # of the step between slices


@dataclass(frozen=True, eq=False)
class Seg:
    """A SEG holds only the frames on which something is drawn, so the slices between them are inferred."""

    path: Path
    dataset: Any
    names: tuple[str, ...]
    numbers: tuple[int, ...]
    is_fractional: bool

    def grid(self, series: Series | None = None, like: Grid | None = None) -> Grid:
        return self._stack(series, like)[0]

    def mask(self, segment: int, series: Series | None = None, like: Grid | None = None) -> Volume:
        """Return the segment at this place in `names`. `series` and `like` are its image's, if known."""
        grid, frame_heights, slice_heights = self._stack(series, like)
        with reading_dicom(self.path):
            array, own = np.zeros(grid.shape, bool, order="F"), self.numbers[segment]
            for frame, height in enumerate(frame_heights):
                if self._segment_of[frame] in (own, None):
                    for k in np.flatnonzero(slice_heights == height):
                        array[:, :, k] |= self._inside(frame, own).T
        return Volume(array, grid.index_to_world)

    @cached_property
    def _segment_of(self) -> list[int | None]:
        """Each frame's segment; None in a label map, whose frames hold them all."""
        frames = range(len(self._planes[0]))
        if text(self.dataset, "SegmentationType") == "LABELMAP":
            return [None for _ in frames]
        own = (holder(self.dataset, frame, "SegmentIdentificationSequence") for frame in frames)
        return [int(item.ReferencedSegmentNumber) for item in own]

    @cached_property
    def _stored(self) -> Array:
        return stored_values(self.path, encoding_of(self.dataset))

    def _inside(self, frame: int, own: int) -> Array:
        dataset = self.dataset
        if dataset.BitsAllocated == 1 and not dataset["PixelData"].is_undefined_length:
            return unpacked_bits(dataset.PixelData, (1, dataset.Rows, dataset.Columns), frame) > 0
        if self._segment_of[frame] is None:
            return self._stored[frame] == own
        return self._stored[frame] > (number(dataset, "MaximumFractionalValue", 255) / 2 * self.is_fractional)

    @cached_property
    def _planes(self) -> tuple[Array, Array]:
        """The frames' positions, and their steps across and down."""
        _, positions, steps = zip(*planes_in(self.path, self.dataset), strict=True)
        if np.ptp(steps, axis=0).max() > 1e-3:
            raise InputError(f"The frames of {self.path} are not parallel. Save each stack as its own SEG.")
        return np.array(positions), steps[0]

    def _stack(self, series: Series | None, like: Grid | None) -> tuple[Grid, Array, Array]:
        """Return an even grid, and the number of the plane that each frame, and each slice, shows."""
        with reading_dicom(self.path):
            positions, steps = self._planes
            normal = unit(np.cross(*steps))
            heights = positions @ normal
            planes = self._possible_planes(heights, normal, series, like)
        gaps, span = np.diff(planes), np.ptp(planes)
        count = round(span / max(gaps.min(), np.median(gaps) / 4))
        low, high = positions[heights.argmin()], positions[heights.argmax()]
        rise = (high - low) / np.ptp(heights) if np.ptp(heights) > gaps.min() / 2 else normal
        if norm(positions - low - np.outer(heights - heights.min(), rise)).max() > norm(steps).min() / 2:
            raise InputError(
                f"The frames of {self.path} lie side by side, as tiles do. Save it as whole slices."
            )
        shape = (int(self.dataset.Columns), int(self.dataset.Rows), count + 1)
        limits.check_voxels(self.path, shape)
        grid = Grid(
            shape, affine(np.c_[steps.T, rise * span / count], low + (planes[0] - heights.min()) * rise)
        )
        middles = (planes[1:] + planes[:-1]) / 2
        levels = np.linspace(planes[0], planes[-1], count + 1)
        shown = np.searchsorted(middles, levels)
        if like is not None:  # the empty slice past each end is left off where the image ends there too
            ends = grid.world(np.array([[*(np.array(shape[:2]) - 1) / 2, k] for k in (0, count)]))
            along = np.abs(like.world_to_index[:3, :3] @ normal * like.spacing).argmax()
            index, drawn = like.index(ends)[:, along], np.searchsorted(middles, heights)
            cut = ((index < -0.5) | (index > like.shape[along] - 0.5)) & ~np.isin(shown[[0, -1]], drawn)
            kept = slice(int(cut[0]), count + 1 - int(cut[1]))
            grid, shown = grid.cropped((slice(0, shape[0]), slice(0, shape[1]), kept)), shown[kept]
        return grid, np.searchsorted(middles, heights), shown

    def _possible_planes(
        self, heights: Array, normal: Array, series: Series | None, like: Grid | None
    ) -> Array:
        """Return the rising heights of the slices that could have had a frame, with one more at each end."""
        drawn = np.unique(heights.round(3))
        if series and abs(series.normal @ normal) > 1 - 1e-6:
            planes = np.sort(series.positions @ normal)
            near = _ON_PLANE * np.diff(planes).min()
            if near and (np.abs(drawn[:, None] - planes).min(axis=1) < near).all():
                return planes
        measures = holder(self.dataset, 0, "PixelMeasuresSequence")
        gaps = np.diff(drawn)[np.diff(drawn) > 0.01]
        guesses = [abs(number(measures, "SpacingBetweenSlices", 0))]
        guesses += [] if like is None else [np.abs(normal @ like.index_to_world[:3, :3]).max()]
        thickness = number(measures, "SliceThickness", 0)
        for step in filter(None, [*guesses, thickness, gaps.min() if gaps.size else 1.0]):
            places = (drawn - drawn[0]) / step
            count = int(places.round()[-1])
            step = (
                np.ptp(drawn) / count
                if count and np.abs(gaps / step - (gaps / step).round()).max() < _ON_PLANE
                else step
            )
            places = (drawn - drawn[0]) / step
            if np.abs(places - places.round()).max() < _ON_PLANE:
                limits.check_voxels(self.path, (self.dataset.Columns, self.dataset.Rows, count + 3))
                return drawn[0] + step * np.arange(-1, count + 2)
        drawn = drawn[np.r_[True, np.diff(drawn) > 0.01]]  # uneven slices, each of which has a frame
        return np.r_[drawn[0] - gaps[0], drawn, drawn[-1] + gaps[-1]]


def read_seg(source: Source) -> Seg:
    path = existing(source)
    with reading_dicom(path):
        dataset = read_whole(path)
        if "SurfaceSequence" in dataset:
            raise InputError(f"{path} is a SEG of surfaces. Export it as a SEG of voxels, or as .stl.")
        kind, segments = text(dataset, "SegmentationType"), items(dataset, "SegmentSequence")
        if kind == "LABELMAP":
            segments = [
                item for item in segments if item.SegmentNumber != dataset.get("PixelPaddingValue", 0)
            ]
        if "PixelData" not in dataset or not segments:
            raise ValueError("it has no segments")
        numbers = tuple(int(item.SegmentNumber) for item in segments)
        names = tuple(text(item, "SegmentLabel") or f"Segment_{item.SegmentNumber}" for item in segments)
    return Seg(path, dataset, names, numbers, kind == "FRACTIONAL")
