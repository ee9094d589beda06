"""Signs, at each vertex of a result, that its boundary may be wrong there. `model` weighs them."""

import numpy as np
from scipy import special

from mreps.appearance.evidence import Evidence
from mreps.base.arrays import Array, norm
from mreps.imaging.surface import Surface
from mreps.medial.mrep import MRep
from mreps.segmentation.doubt.model import Signs
from mreps.segmentation.stages import Search, clarity


def signs_of(search: Search, model: MRep, surface: Surface) -> Signs:
    prior, mesh, spacing = search.prior, model.mesh, search.prior.spacing_mm
    view, fine = search.view(model, spacing), search.evidence
    wide = search.wide or search.look(model, 0.8 * prior.spread_mm)
    count, spokes = len(surface.vertices), model.figure.spokes
    trust, gaps = _agreement(fine, surface) if fine else (np.zeros(count), np.full(count, 4 * spacing))
    normals = mesh.smoothed(surface.normals, 3)
    outlier, interior = prior.quantiles.outliers(view, model)
    return Signs(
        blur=_blur(wide, surface, spacing) if wide and wide.odds else 0.5 - 0.5 * trust,
        gap=np.log1p(gaps / spacing),
        bend=np.log(norm(surface.normals - normals) + 1 - norm(mesh.smoothed(normals, 3)) + 0.02) + 2.5,
        spread=mesh.blend
        @ np.log(prior.space.spread_given(trust[:spokes] / (2 * prior.error_mm) ** 2) / prior.error_mm + 0.05)
        + 1,
        outlier=outlier,
        interior=interior,
        clarity=clarity(wide),
        seen=view.field_of_view.contains(surface.vertices),
    )


def _blur(evidence: Evidence, surface: Surface, spacing: float) -> Array:
    """How many voxels along each normal the networks are unsure about, on a log scale."""
    assert evidence.odds is not None
    rays = surface.vertices + spacing * np.arange(-3, 4)[:, None, None] * surface.normals
    inside = special.expit(evidence.odds.sample(rays))
    return np.log((inside * (1 - inside)).sum(axis=0) + 0.05) + 0.7


def _agreement(evidence: Evidence, surface: Surface) -> tuple[Array, Array]:
    """Return the trust of the evidence nearest to each vertex, and their gap, taken both ways."""
    found = evidence.boundary
    return found.trust[found.tree.query(surface.vertices)[1]], found.gaps(surface)
