"""Whether shape differs with a covariate, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from mreps.base.arrays import Array, dot
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import apply
from mreps.medial.mrep import MRep
from mreps.shape.mean import alignments
from mreps.shape.regression import Design, Term, p_values
from mreps.shape.studies import measures

ALPHA = 0.05
MEASURES = {
    "shape": "Shape (R²)",
    "volume_ml": "Volume (mL)",
    "thickness_mm": "Mean thickness (mm)",
    "displacement_map_mm": "Displacement map (mm)",
    "thickness_map_mm": "Thickness map (mm)",
}


@dataclass(frozen=True, eq=False)
class Map:
    """A term's effect at each vertex of the mean shape."""

    effects_mm: Array
    p: Array  # corrected over the surface: the chance of any vertex this low is p, if there is no effect

    @property
    def significant(self) -> Array:
        return self.p <= ALPHA

    @property
    def top_mm(self) -> float:
        """The end of a colour scale that holds the effects."""
        return float(np.abs(self.effects_mm).max()) or 1.0

    @property
    def peak(self) -> int:
        """The vertex with the largest effect among those with the least p."""
        return int(np.lexsort([-np.abs(self.effects_mm), self.p])[0])


@dataclass(frozen=True, eq=False)
class Difference:
    """What one term does to one organ's shape, with the other terms held fixed."""

    contrast: str  # what the effects are, such as "patient minus control"
    cases: int
    surface: Surface  # the mean shape, laid over the first case
    explained: float  # the mean partial R² over both maps
    p: float  # of that: the global test
    totals: dict[str, tuple[float, float]]  # the effect and its p, for "volume_ml" and "thickness_mm"
    maps: dict[str, Map]  # of "displacement", outward, and of "thickness"

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for the global test, for each total and for each map."""
        areas = self.surface.areas
        rows: list[dict[str, Any]] = [{"measure": "shape", "effect": self.explained, "p": self.p}]
        rows += [{"measure": name, "effect": effect, "p": p} for name, (effect, p) in self.totals.items()]
        for name, found in self.maps.items():
            row = {"effect": found.effects_mm[found.peak], "p": found.p[found.peak]}
            row["significant_share"] = areas[found.significant].sum() / areas.sum()
            row |= zip(("peak_x", "peak_y", "peak_z"), self.surface.vertices[found.peak], strict=True)
            rows.append({"measure": f"{name}_map_mm"} | {key: float(value) for key, value in row.items()})
        return [{"contrast": self.contrast, "cases": self.cases} | row for row in rows]

    def arrays(self) -> dict[str, Array]:
        """Return the maps as named values at the vertices."""
        return {
            f"{name}_{kind}": values
            for name, found in self.maps.items()
            for kind, values in (
                ("mm", found.effects_mm),
                ("p", found.p),
                ("significant_mm", found.effects_mm * found.significant),
            )
        }


@dataclass(frozen=True, eq=False)
class Samples:
    """One organ's measures in each case, at places that correspond."""

    surface: Surface  # the mean
    totals: dict[str, Array]  # (cases,)
    maps: dict[str, Array]  # (cases, vertices)

    @classmethod
    def of(cls, models: Sequence[MRep], boundaries: Sequence[Surface | None] = ()) -> "Samples":
        """Take out position and orientation, and keep size. A case's boundary is its m-rep's unless given."""
        motions, points, rows = alignments(models, scale=False), [], []
        for model, boundary, motion in zip_longest(models, boundaries, motions):
            own = model.implied
            heights = boundary.heights(own.vertices)[0] * model.exposed if boundary else 0 * own.areas
            points.append(apply(np.linalg.solve(motions[0], motion), own.offset(-heights).vertices))
            rows.append(measures(model, boundary))
        kept, triangles = _shown(models)
        places, thicknesses = np.array(points)[:, kept], np.array(list(map(_thickness, models)))[:, kept]
        mean = Surface(places.mean(axis=0), triangles)
        totals = {name: np.array([row[name] for row in rows]) for name in ("volume_ml", "thickness_mm")}
        return cls(
            mean,
            totals,
            {"displacement": dot(places - mean.vertices, mean.normals), "thickness": thicknesses},
        )

    def difference(self, design: Design, term: Term, seed: int = 0) -> Difference:
        """Test one term. Each map is corrected by its greatest statistic in each permutation."""
        every = np.column_stack([*self.totals.values(), *self.maps.values()])
        count, shares = len(self.totals), self.surface.areas / self.surface.areas.sum()
        blocks, observed = [], None
        for block in design.explained(term, every, np.random.default_rng(seed)):
            maps = block[:, count:].reshape(len(block), len(self.maps), -1)
            observed = maps[0] if observed is None else observed
            blocks.append(np.column_stack([(maps @ shares).mean(axis=1), block[:, :count], maps.max(axis=2)]))
        assert observed is not None
        overall, *chance = np.concatenate(blocks).T
        totals = {
            name: (float(design.effects(term, values[:, None])[0]), float(p_values(null[0], null)))
            for (name, values), null in zip(self.totals.items(), chance[:count], strict=True)
        }
        found = {
            name: Map(design.effects(term, values), p_values(own, null))
            for (name, values), own, null in zip(self.maps.items(), observed, chance[count:], strict=True)
        }
        p = float(p_values(overall[0], overall))
        return Difference(term.contrast, len(every), self.surface, float(overall[0]), p, totals, found)


def _shown(models: Sequence[MRep]) -> tuple[Array, Array]:
    """Return the vertices that most cases have on their boundary, and their triangles, facing out."""
    mesh, exposed = models[0].mesh, np.mean([model.exposed for model in models], axis=0) > 0.5
    triangles = mesh.triangles[exposed[mesh.triangles].any(axis=1)]
    dents = np.array([part.indentation for part in mesh.figure.parts])[mesh.owners[0][triangles[:, :1]]]
    kept, numbers = np.unique(np.where(dents, triangles[:, ::-1], triangles), return_inverse=True)
    return kept, numbers.reshape(-1, 3)


def _thickness(model: MRep) -> Array:
    """Return twice the spoke length at each vertex. A crest or an end takes its atom's radius."""
    wiring = model.figure.wiring
    return 2 * model.mesh.spread(np.where(wiring.sides, model.spoke_lengths, model.radii[wiring.spoke_atom]))
