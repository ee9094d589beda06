"""M-reps and masks of known shape."""

import numpy as np

from mreps.fitting.seed import ellipsoid
from mreps.imaging.volume import Grid, Volume
from mreps.medial.figure import Figure
from mreps.medial.tangent import Chart

FIGURES = [Figure("slab", 6, 4), Figure("tube", 6, 6)]


def plain(figure, half_axes=(20, 10, 6)):
    return ellipsoid(figure, np.array(half_axes, float))


def shaken(model, mm, seed=0):
    chart = Chart(model)
    return chart.exp(mm * np.random.default_rng(seed).standard_normal(chart.dimension))


def mask_where(inside, reach=(26, 18, 14), spacing=1.0):
    """Return the voxels at which `inside(x, y, z)` holds."""
    grid = Grid.spanning(-np.array(reach, float), np.array(reach, float), spacing)
    return Volume(inside(*grid.world(np.indices(grid.shape).T).T), grid.index_to_world)


def ball(x, y, z, radii=(20, 12, 8), centre=(0, 0, 0)):
    return (
        sum(
            ((at - middle) / radius) ** 2 for at, middle, radius in zip((x, y, z), centre, radii, strict=True)
        )
        < 1
    )


def bumpy(length=20, spacing=1.0):
    """Return an ellipsoid with a bump off all its axes, so that any flip shows."""
    return mask_where(
        lambda *p: ball(*p, (length, 12, 8)) | ball(*p, (7, 7, 7), (0.5 * length, 6, 4)), spacing=spacing
    )
