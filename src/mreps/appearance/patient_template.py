"""The patient template: their mean image round an organ, warped onto a new day.

Within a patient the tissue near a boundary is the same from day to day, so it can place the boundary
where that has no contrast of its own. The warp is a Gaussian process, held to a model found otherwise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial import cKDTree

from mreps.appearance.evidence import Evidence
from mreps.appearance.example import Example
from mreps.appearance.view import Source, View
from mreps.base.arrays import Array, freeze, norm
from mreps.base.kernels import matern
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import depth_of
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Volume
from mreps.learning.stencil import binomial
from mreps.medial.mrep import MRep
from mreps.medial.subdivision import averaging

DEPTH = 8  # voxels of tissue on each side of the boundary
SAMPLES, KNOTS, STEPS = 4000, 110, 15
MOTION, REACH = 0.2, 1.2  # the warp's SD and range, as shares of the organ's size
INDEPENDENCE = 0.08  # what one sample counts for, as neighbouring ones share their errors
HELD = 9.0  # voxels: the SD with which each tip is held to the model
STRIDE = 1.5  # noise in the slopes makes Gauss-Newton's steps too short
LONGEST = 1.5  # voxels that a tip may move in one step
ASTRAY = 4.0  # voxels from the model at which the warp has lost half its trust
GAS_HU, BONE_HU = -250, 180  # gas comes and goes, and bone does not move with the organ
ALIKE = (0.3, 0.6)  # correlations at which the warped template is not trusted, and fully trusted
SD = 0.35  # voxels: the error of its evidence at full trust
MOST_DAYS = 7
GROUPED = 4  # samples that share one place in the Hessian


@dataclass(frozen=True, eq=False)
class PatientTemplate:
    spacing_mm: float
    model: MRep  # of the day that the others were warped onto
    heights: Array  # (vertices,) from its boundary to the mean of all the days' boundaries
    points: Array  # (n, 3) where the image is compared
    values: Array  # (n,)
    slopes: Array  # (n, 3)

    def __post_init__(self) -> None:
        freeze(self, "heights", "points", "values", "slopes", dtype=np.float32)

    @classmethod
    def learn(cls, examples: Sequence[Example], spacing: float) -> "PatientTemplate":
        """Average the latest days, warped onto the most typical of them."""
        examples = examples[-MOST_DAYS:]
        tips = np.array([example.model.tips for example in examples])
        typical = int(((tips - tips.mean(axis=0)) ** 2).sum(axis=(1, 2)).argmin())
        views = [one.source.view(one.model.tips, DEPTH * spacing, spacing) for one in examples]
        model, image = examples[typical].model, _tissue(views[typical])
        places = image.grid.world(np.indices(image.grid.shape).reshape(3, -1).T)
        near = model.implied.tree.query(places, distance_upper_bound=DEPTH * spacing, eps=0.5)[0] < np.inf
        first = cls._of(model, _heights(examples[typical], model.implied), image, near)
        if len(examples) == 1:
            return first
        basis, days, heights = first._basis(places[near]), [], []
        for view, example in zip(views, examples, strict=True):
            warp = first._registered(view, example.model, spacing)[0]
            days.append(_tissue(view).sample(places[near] + basis @ warp))
            heights.append(first.heights + _heights(example, first._carried(warp)))
        mean = np.array(image.array)
        mean.reshape(-1)[near] = np.ma.masked_invalid(days).mean(axis=0).filled(np.nan)
        return cls._of(model, np.mean(heights, axis=0), image.with_array(mean), near)

    @classmethod
    def _of(cls, model: MRep, heights: Array, image: Volume, near: Array) -> "PatientTemplate":
        """Sample the soft tissue, more densely where it has edges."""
        slopes = np.reshape(np.gradient(image.array, image.grid.spacing[0]), (3, -1)).T
        usable = np.flatnonzero(near & np.isfinite(image.array.ravel() + slopes.sum(axis=1)))
        keys = np.random.default_rng(0).exponential(size=len(usable)) / (norm(slopes[usable]) + 1e-6) ** 0.7
        chosen = np.sort(usable[np.argsort(keys)[:SAMPLES]])
        points = image.grid.world(np.column_stack(np.unravel_index(chosen, image.array.shape)))
        return cls(
            float(image.grid.spacing[0]), model, heights, points, image.array.ravel()[chosen], slopes[chosen]
        )

    def evaluate(self, source: Source, model: MRep) -> Evidence | None:
        view = source.view(model.tips, DEPTH * self.spacing_mm, self.spacing_mm)
        warp, correlation = self._registered(view, model, HELD * self.spacing_mm)
        if correlation <= ALIKE[0]:
            return None
        surface = self._carried(warp)
        trust = np.interp(correlation, ALIKE, (0, 1)) * np.where(
            view.field_of_view.contains(surface.vertices), 1, 0.05
        )
        trust /= 1 + (model.implied.heights(surface.vertices)[0] / (ASTRAY * view.spacing)) ** 4
        found = Boundary(surface.vertices, surface.normals, surface.areas, trust)
        sd_mm = SD * self.spacing_mm / source.coarseness  # shading costs the networks more than the template
        return Evidence.of_boundary(found, model, source, self.spacing_mm, sd_mm)

    @cached_property
    def _boundary(self) -> Surface:
        return self.model.implied.offset(self.heights)

    def _kernel(self, points: Array, knots: Array) -> Array:
        return (MOTION * self.model.size_mm) ** 2 * matern(points, knots, REACH * self.model.size_mm)

    @cached_property
    def _knots(self) -> tuple[Array, Array]:
        """Points spread through the tissue, and the matrix that makes their kernels' weights independent."""
        points = np.concatenate([self.model.tips, self.points[::8]])
        chosen, apart = [0], norm(points - points[0])
        while len(chosen) < min(KNOTS, len(points)):
            chosen.append(int(apart.argmax()))
            apart = np.minimum(apart, norm(points - points[chosen[-1]]))
        values, vectors = np.linalg.eigh(self._kernel(points[chosen], points[chosen]).astype(float))
        return points[chosen], (vectors / np.sqrt(np.maximum(values, 1e-5 * values[-1]))).astype(np.float32)

    def _basis(self, points: Array) -> Array:
        return self._kernel(points, self._knots[0]) @ self._knots[1]

    @cached_property
    def _bases(self) -> tuple[Array, Array]:
        return self._basis(self.points), self._basis(self._boundary.vertices)

    @cached_property
    def _groups(self) -> tuple[Array, Array]:
        """Each sample's group of near samples, and each group's mean basis."""
        groups = cKDTree(self.points[::GROUPED]).query(self.points)[1]
        means = averaging(groups, np.arange(len(groups)), (groups.max() + 1, len(groups)))
        return groups, (means @ self._bases[0]).astype(np.float32)

    def _hessian(self, slopes: Array, weights: Array, tips: Array) -> Array:
        """The warp is smooth, so near samples are taken together. The rows of the tips follow theirs."""
        groups, means = self._groups
        groups, basis = np.append(groups, len(means) + np.arange(len(tips))), np.concatenate([means, tips])
        blocks = np.empty((3, basis.shape[1]) * 2)
        for a, b in zip(*np.triu_indices(3), strict=True):
            sums = np.bincount(groups, weights * slopes[:, a] * slopes[:, b]).astype(np.float32)
            blocks[a, :, b] = blocks[b, :, a] = (basis.T * sums) @ basis
        return blocks.reshape(3 * basis.shape[1], -1)

    @cached_property
    def _lighting(self) -> Array:
        """(samples, 11): the terms of a quadratic in the place, and the template's own values."""
        place = (self.points - self.points.mean(axis=0)) / self.model.size_mm
        place, (first, second) = np.column_stack([np.ones(len(place)), place]), np.triu_indices(4)
        return np.column_stack([place[:, first] * place[:, second], (self.values - self.values.mean()) / 50])

    def _unexplained(self, values: Array, usable: Array) -> Array:
        """Return the image less the template, beyond what shading and a change of contrast explain."""
        misses = np.where(usable, values - self.values - np.median((values - self.values)[usable]), 0)
        terms = self._lighting
        weighted = terms.T * usable / (1 + (misses / (3 * np.median(np.abs(misses[usable])) + 1)) ** 2)
        shading = np.linalg.solve(weighted @ terms + np.eye(terms.shape[1]), weighted @ misses)
        return usable * (misses - terms @ shading)

    def _carried(self, warp: Array) -> Surface:
        return Surface(self._boundary.vertices + self._bases[1] @ warp, self._boundary.triangles)

    def _registered(self, view: View, model: MRep, held_mm: float) -> tuple[Array, float]:
        """Return the warp's weights (knots, 3), and how well the images then correlate."""
        image, (inner, outer), spokes = _tissue(view), self._bases, model.figure.spokes
        tips, moves = outer[:spokes], model.tips - self.model.tips
        warp = np.linalg.solve(
            tips.T @ tips + (2 * view.spacing) ** 2 * np.eye(tips.shape[1]), tips.T @ moves
        ).astype(np.float32)
        basis = np.concatenate([inner, tips])
        for step in range(STEPS):
            places = self.points + inner @ warp
            values = image.sample(places)
            usable = np.isfinite(values) & view.field_of_view.contains(places)
            if usable.sum() < 0.1 * SAMPLES or not (np.ptp(values[usable]) and np.ptp(self.values[usable])):
                return warp, 0.0
            misses = self._unexplained(values, usable)
            if refresh := step % 3 == 0:  # weights change only with the Hessian
                noise = 1.48 * np.median(np.abs(misses[usable])) + 1
                robust = usable * INDEPENDENCE / (noise**2 + misses**2 / 4)
            heights, feet = model.implied.heights(self._boundary.vertices[:spokes] + tips @ warp)
            slopes = np.concatenate([self.slopes, model.implied.normals[feet]], dtype=np.float32)
            weights = np.concatenate([usable * robust, np.full(spokes, held_mm**-2)], dtype=np.float32)
            if refresh:
                hessian = self._hessian(slopes, weights, tips) + STRIDE * np.eye(warp.size)
                factor = linalg.cho_factor(hessian, check_finite=False)
            gradient = (
                slopes.T * (weights * np.concatenate([misses, heights], dtype=np.float32))
            ) @ basis + warp.T
            change = linalg.cho_solve(factor, gradient.ravel(), check_finite=False).reshape(3, -1).T
            stride = min(STRIDE, LONGEST * view.spacing / (norm(tips @ change).max() + 1e-9))
            warp = warp - (stride * change).astype(np.float32)
        return warp, float(np.corrcoef(values[usable], self.values[usable])[0, 1])


def _heights(example: Example, surface: Surface) -> Array:
    """Return how far a label's boundary lies along each of a surface's normals, smoothed."""
    depth = depth_of(
        example.mask.with_array(example.mask.array - np.float32(0.5)), 3 * example.mask.grid.spacing.min()
    )
    return example.model.mesh.smoothed(
        example.model.outward * depth.sample(surface.vertices).astype(float), 2
    )


def _tissue(view: View) -> Volume:
    """Return the first channel, smoothed, with NaN in and beside gas and bone."""
    if "tissue" not in view.memo:
        smooth = binomial(view.values[0], (1, 1, 1))
        other = binomial(((view.values[0] < GAS_HU) | (smooth > BONE_HU)).astype(np.float32), (1, 1, 1)) > 0
        view.memo["tissue"] = np.where(other, np.float32(np.nan), smooth)
    return Volume(view.memo["tissue"], view.grid.index_to_world)
