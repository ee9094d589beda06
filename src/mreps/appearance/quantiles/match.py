"""The image match of Pizer et al. (3.2, 3.3): regional intensity quantile functions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from mreps.appearance.evidence import Evidence
from mreps.appearance.example import Example
from mreps.appearance.quantiles.density import Density
from mreps.appearance.quantiles.features import BONE_REACH, all_features
from mreps.appearance.quantiles.regions import STEP, Rays, described
from mreps.appearance.quantiles.side import Regions, Side, covariance_of
from mreps.appearance.quantiles.sliding import slide_chances, slides_of
from mreps.appearance.view import Source, View
from mreps.base.arrays import Array, freeze
from mreps.imaging.boundary import Boundary
from mreps.medial.mrep import MRep
from mreps.medial.subdivision import edges_of

INTERIOR_MODES, EXTERIOR_MODES = 2, 3
INTERIOR = 0.5  # its weight against the exterior's: it is one region, so its parts' errors are alike
REACH = 2.0  # how far each patch is tried, in its spreads
HALF_TRUSTED = 1.4  # the usual curvature of the cost, by steps, at which a patch has half the full trust
SD = 2.0  # voxels: the error of one patch's evidence at full trust
ENOUGH_CASES = 15  # fewer earn less trust: much of their mean is their own noise
SHARP = 0.36  # a patch loses more of it if this image's cost curves less than this


@dataclass(frozen=True, eq=False)
class Appearance:
    """One feature's statistics."""

    interior: Density  # of the whole interior region
    sides: tuple[Side, Side]  # inside, where each patch's part is a sample of the one region, and outside


@dataclass(frozen=True, eq=False)
class QuantileMatch:
    spacing_mm: float  # of the voxels on which the image is read
    features: tuple[Appearance, ...]  # in the order of `all_features`
    places: Array  # (patches, 6): position over the organ's size, and normal; by which patches are lent
    channels: int
    cases: int
    sliding: ClassVar[bool] = True  # whether the exterior regions slide along the boundary

    def __post_init__(self) -> None:
        freeze(self, "places", dtype=np.float32)

    @classmethod
    def learn(
        cls,
        examples: Sequence[Example],
        spacing: float,
        *,
        regions: Regions = "clustered",
        pool: Sequence["QuantileMatch"] = (),
    ) -> "QuantileMatch":
        """Learn one interior region, and these exterior `regions`, from voxels `spacing` mm wide.

        The matches in `pool`, which are of the same kind of scan and may have any grid, lend their variation.
        """
        models = [example.model for example in examples]
        places = np.mean([_places(model) for model in models], axis=0)
        links = edges_of(models[0].figure.wiring.cells)[0]
        nearest = [cdist(places, other.places).argmin(axis=1) for other in pool]
        features = []
        for number, cases in enumerate(
            zip(*(_measured(example, spacing) for example in examples), strict=True)
        ):
            lenders = [
                (other.features[number], patches) for other, patches in zip(pool, nearest, strict=True)
            ]
            features.append(_learned(cases, links, lenders, regions))
        return cls(spacing, tuple(features), places, len(examples[0].source.scan.channels), len(examples))

    def evaluate(self, source: Source, model: MRep, spread_mm: float) -> Evidence | None:
        """Return the evidence near a model that may be off by about `spread_mm`."""
        view = source.view(model.tips, REACH * spread_mm + BONE_REACH * self.spacing_mm, self.spacing_mm)
        found = self.boundary(view, model, spread_mm)
        if found is None:
            return None
        return Evidence.of_boundary(found, model, source, self.spacing_mm, SD * self.spacing_mm)

    def boundary(self, view: View, model: MRep, spread_mm: float) -> Boundary | None:
        """Try each patch along its normals, and return where it matches."""
        rays = Rays(view, model, int(np.ceil(REACH * spread_mm / (STEP * view.spacing))))
        if not rays.seen.any():
            return None
        spread, slides = spread_mm / rays.step_mm, len(self._slid[0])
        terms, costs = np.zeros((2, slides, *rays.seen.shape))
        curvatures = np.zeros((slides, len(rays.seen)))
        for feature, usual, slid in zip(all_features(view), self.features, self._slid, strict=True):
            inside, outside = described(*rays.histograms(feature, rays.weights))
            costs += INTERIOR * feature.weight * usual.sides[0].costs(inside)[1]
            curvatures += INTERIOR * feature.weight * usual.sides[0].curvature
            for slide, side in enumerate(slid):
                term, cost = side.costs(outside)
                terms[slide] += feature.weight * term
                costs[slide] += feature.weight * cost
                curvatures[slide] += feature.weight * side.curvature
        chances = slide_chances(terms + 0.5 * (rays.shifts / spread) ** 2, model.figure)
        shifts, trust = _placed(
            (chances[..., None] * costs).sum(axis=0), (chances * curvatures).sum(axis=0), rays, spread
        )
        trust *= min(np.sqrt(self.cases / ENOUGH_CASES), 1)
        surface, blend = model.implied, model.mesh.blend
        heights = rays.step_mm * (blend @ (shifts * trust)) / (blend @ trust)
        points = surface.vertices + heights[:, None] * surface.normals
        return Boundary(points, surface.normals, surface.areas, blend @ trust)

    @cached_property
    def _slid(self) -> list[list[Side]]:
        """Each feature's exterior regions: where they were learned, and then after each slide."""
        slides = slides_of(self.places) if self.sliding else []
        return [[usual.sides[1], *map(usual.sides[1].at, slides)] for usual in self.features]

    def curves(self) -> dict[str, tuple[Array, Array]]:
        """Return each channel's mean quantile functions and their SDs, averaged over the regions."""
        curves = {}
        for number, usual in enumerate(self.features[: self.channels], 1):
            for name, density in ("interior", usual.interior), ("exterior", usual.sides[1].density):
                sds = np.sqrt(density.covariance.mean(axis=0).diagonal())
                label = f"{name}, channel {number}" if self.channels > 1 else name
                curves[label] = density.mean.mean(axis=0)[:-2], sds[:-2]
        return curves


def _placed(costs: Array, curvature: Array, rays: Rays, spread: float) -> tuple[Array, Array]:
    """Return each patch's shift in steps, and its trust.

    The spread picks among the cost's minima. Its pull towards no shift is then taken out again, since
    the shape prior supplies that.
    """
    seen = rays.seen[:, rays.reach] ** 2
    chances = special.softmax(-costs * seen[:, None] - 0.5 * (rays.shifts / spread) ** 2, axis=1)
    mean = chances @ rays.shifts
    variance = chances @ rays.shifts**2 - mean**2 + 0.25
    precision = np.maximum(1 / variance - 1 / spread**2, 0) + SHARP / 10
    shifts = mean * (precision + 1 / spread**2) / (precision + 0.05 / spread**2)
    trust = seen * curvature / (curvature + HALF_TRUSTED) * np.minimum(precision / SHARP, 1)
    return shifts.clip(-rays.reach, rays.reach), np.maximum(trust, 1e-4)


def _interior(histograms: Array) -> Array:
    return described(histograms[:, 0].sum(axis=1, keepdims=True))


def _places(model: MRep) -> Array:
    return np.hstack(
        [(model.tips - model.tips.mean(axis=0)) / model.size_mm, model.implied.normals[: len(model.tips)]]
    )


@dataclass(frozen=True, eq=False)
class _Measured:
    """One feature of one training case."""

    corrected: Array  # (sides, patches, n), from the samples whose label agrees with their side
    actual: Array  # (sides, patches, 3, n), from all of them: one step in, as fitted, and one step out
    interiors: Array  # (2, 1, n): the whole interior, corrected and actual
    seen: Array  # (patches,)


def _measured(example: Example, spacing: float) -> Iterator[_Measured]:
    view = example.source.view(example.model.implied.vertices, BONE_REACH * spacing, spacing)
    rays = Rays(view, example.model, 1)
    labelled, seen = rays.labelled(example.mask), rays.seen.min(axis=1) > 0.25
    for feature in all_features(view):
        corrected, actual = rays.histograms(feature, labelled, rays.weights)
        interiors = np.stack([_interior(corrected)[:, 1], _interior(actual)[:, 1]])
        yield _Measured(described(corrected[..., 1, :]), described(actual), interiors, seen)


def _learned(
    cases: Sequence[_Measured], links: Array, lenders: Sequence[tuple[Appearance, Array]], regions: Regions
) -> Appearance:
    """Learn one feature. Each lender comes with its patch that is nearest to each of these."""
    seen = np.array([case.seen for case in cases])
    corrected = _completed(np.array([case.corrected for case in cases]), seen)
    actual = _completed(np.array([case.actual for case in cases]), seen)
    sides = []
    kinds: list[tuple[Regions, int]] = [("global", INTERIOR_MODES), (regions, EXTERIOR_MODES)]
    for side, (own, modes) in enumerate(kinds):
        lent = [
            one.sides[side].density.covariance.take(patches, axis=0, mode="clip") for one, patches in lenders
        ]
        sides.append(Side.learn(corrected[:, side], actual[:, side], links, lent, regions=own, modes=modes))
    guess = sides[0].density.covariance / 4  # the whole varies less than its parts
    usual = np.mean([guess, *(one.interior.covariance for one, _ in lenders)], axis=0)
    ideal, fitted = np.stack([case.interiors for case in cases], axis=1)
    interior = Density.of(
        fitted.mean(axis=0), covariance_of(ideal, usual), covariance_of(fitted, usual), INTERIOR_MODES
    )
    return Appearance(interior, (sides[0], sides[1]))


def _completed(descriptions: Array, seen: Array) -> Array:
    """In (cases, sides, patches, ...), give a patch off its scan the mean of the cases that saw it."""
    seen = np.expand_dims(seen, (1, *range(3, descriptions.ndim)))
    return np.where(seen, descriptions, (descriptions * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1))
