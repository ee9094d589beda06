"""The body's outline in a day's CT, continued from the plan's where a cone-beam CT does not reach."""

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array, bounds, norm
from mreps.imaging.isosurface import surface_of
from mreps.imaging.registration.images import thinned
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Volume

PIXEL_MM = 2.0
AIR_HU, DARKEST_HU = -1000, -900  # shading can bring a cone-beam CT's fat nearly so low
CHANGE_MM = 20.0  # how far the skin may lie from where the warp puts it; beyond are the couch and blankets
RIM_MM = (8.0, 20.0)  # of the view, where values are not to be trusted; more if it cuts the body off
THINNEST_MM = 6.0  # a couch's shell and a mask are thinner


def body_in(image: Volume, expected: Surface) -> Surface:
    """Return the skin of a CT, near where it is `expected`."""
    coarse = thinned(image, min(PIXEL_MM, image.grid.spacing[2]))
    low, high = bounds(coarse.grid.index(expected.vertices))
    spare = np.r_[CHANGE_MM / coarse.grid.spacing[:2], 0]
    low, high = np.floor(low - spare).astype(int), np.ceil(high + spare).astype(int) + 1
    low[2], high[2] = max(low[2], -2), min(high[2], coarse.grid.shape[2] + 2)
    if low[2] >= high[2]:
        return expected
    grid = coarse.grid.cropped(tuple(map(slice, low, high)))
    values = coarse.resampled(grid, order=0, outside=AIR_HU).array
    depths = coarse.with_array(_depths(coarse)).resampled(grid, order=0, outside=-1).array
    planned = expected.fill(grid).array
    cut_off = np.sum(planned & (depths < 0), axis=(0, 1)) > 0.02 * planned.sum(axis=(0, 1))
    seen = depths > np.where(cut_off, RIM_MM[1], RIM_MM[0])
    change, thinnest = (
        (*(2 * np.rint(mm / grid.spacing[:2]).astype(int) + 1), 1) for mm in (CHANGE_MM, THINNEST_MM / 2)
    )
    halfway = (ndimage.maximum_filter(values, thinnest).clip(None, 0) + AIR_HU) / 2
    solid = np.where(seen, values > halfway.clip(DARKEST_HU), planned) & ndimage.maximum_filter(
        planned, change
    )
    solid |= ndimage.minimum_filter(planned, change)
    solid = ndimage.maximum_filter(ndimage.minimum_filter(solid, thinnest), thinnest)
    return surface_of(Volume(_filled(_touching(solid, planned)), grid.index_to_world)) or expected


def _depths(image: Volume) -> Array:
    """Return how far within the scanner's view each voxel lies: a disc, out to the last unpadded pixel."""
    shown = image.array > max(image.array.min(), AIR_HU)
    places = np.moveaxis(np.indices(shown.shape[:2]), 0, -1) * image.grid.spacing[:2]
    anywhere = shown.any(axis=2)
    if not len(rim := places[anywhere & ~ndimage.binary_erosion(anywhere)]):
        return np.full(shown.shape, -1.0)
    centre = rim.mean(axis=0)
    for step in range(2, 300):  # towards the centre of the least enclosing circle (Badoiu and Clarkson)
        centre = centre + (rim[norm(rim - centre).argmax()] - centre) / step
    radii = norm(places - centre).astype(np.float32)[..., None]
    return (shown * radii).max(axis=(0, 1)) - radii


_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[..., None], ((0, 0), (0, 0), (1, 1)))


def _touching(solid: Array, planned: Array) -> Array:
    """Keep the pieces of each slice that lie mostly within the planned body."""
    pieces = ndimage.label(solid, _IN_PLANE)[0]
    sizes = np.bincount(pieces.ravel())
    kept = np.bincount(pieces[planned], minlength=len(sizes)) > sizes / 2
    return kept[pieces] & solid


def _filled(solid: Array) -> Array:
    pieces, count = ndimage.label(~solid, _IN_PLANE)
    enclosed = np.ones(count + 1, bool)
    enclosed[pieces[[0, -1]]] = enclosed[pieces[:, [0, -1]]] = False
    return enclosed[pieces] | solid
