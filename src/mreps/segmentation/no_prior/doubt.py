"""How far off a boundary may be, when only the contours tell what the organ is like."""

import numpy as np

from mreps.base.arrays import Array
from mreps.fitting.drawing import Drawing
from mreps.imaging.boundary import Boundary
from mreps.imaging.surface import Surface
from mreps.medial.mesh import Mesh
from mreps.segmentation.doubt.risk import Risk
from mreps.segmentation.no_prior.field import Field
from mreps.segmentation.no_prior.look import Look

# One logistic regression for all organs, on training cases of hippocampus, head, brain and pelvis.
WEIGHTS = np.array([-0.49, 0.26, 1.66, 0.4, 0.43, 0.16, 0.28])
SHARPNESS = 2.8
NOTABLE = (0.65, 0.9)  # a median error that stands out, in the field's voxels and in the scan's finest


def signs_of(
    surface: Surface, mesh: Mesh, found: Boundary, field: Field, look: Look, drawing: Drawing
) -> Array:
    """Return (vertices, signs), in which the log of the median error is linear.

    After a constant they are: the lack of an edge, the misfit to the image's boundary, the distance from
    the drawing, how far the image moved the boundary, lying in a long cap, and the scan's coarseness.
    """
    vertices, spacing = surface.vertices, field.spacing
    drawn = 1 - np.exp(-drawing.tree.query(vertices)[0] / (3 * spacing))
    columns = [
        np.ones(len(vertices)),
        -np.clip(look.at(vertices, surface.normals)[1], -3, 1) * drawn,
        np.log1p(found.gaps(surface) / spacing),
        np.log(drawn + 0.05),
        np.log1p(np.abs(field.first.sample(vertices)) / spacing),
        np.minimum(field.loft.beyond(vertices[:, 2]).T, 1) @ np.log1p(field.loft.caps / spacing),
        np.full(len(vertices), np.log(drawing.field_of_view.voxel_mm3 ** (1 / 3) / spacing)),
    ]
    return mesh.smoothed(np.column_stack(columns), 2)


def risk_of(signs: Array, spacing: float, voxel_mm: float) -> Risk:
    """The reason given is an unclear edge, unless the shape's failure to follow the image weighs more."""
    reasons, notable = (signs * WEIGHTS)[:, 1:3].argmax(axis=1), np.multiply(NOTABLE, (spacing, voxel_mm))
    return Risk(spacing * np.exp(signs @ WEIGHTS), SHARPNESS, reasons, float(notable.max()))
