"""The images whose quantile functions are matched: each channel, its texture, and the distance to bone."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mreps.appearance.view import View
from mreps.base.arrays import Array
from mreps.imaging.volume import Volume

GAS_HU, BONE_HU = -224.0, 176.0
BONE_REACH = 6.0  # voxels: as far as a view is sure to show
CT_BLUR = 0.6  # voxels: CT's noise varies from day to day, and would otherwise be most of a quantile function
TEXTURE_WEIGHT = 0.25  # derived features partly repeat their channel, and their errors span many patches
BONE_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Feature:
    image: Volume
    weight: float = 1.0
    hounsfield: bool = False  # whether gas and bone are set apart


def channel_features(view: View) -> list[Feature]:
    if view.hounsfield and "blurred" not in view.memo:
        view.memo["blurred"] = ndimage.gaussian_filter(view.values[0], CT_BLUR, truncate=2)
    first = view.memo["blurred"] if view.hounsfield else view.values[0]
    return [
        Feature(Volume(first, view.grid.index_to_world), hounsfield=view.hounsfield),
        *(Feature(Volume(values, view.grid.index_to_world)) for values in view.values[1:]),
    ]


def all_features(view: View) -> list[Feature]:
    """Return the channels, then the texture of each and, in CT, the distance to bone."""
    if "derived" not in view.memo:
        first = view.values[0].clip(GAS_HU, BONE_HU) if view.hounsfield else view.values[0]
        textures = [
            np.abs(values - ndimage.uniform_filter(values, 3)) for values in (first, *view.values[1:])
        ]
        view.memo["derived"] = np.stack(textures + ([_to_bone(view)] if view.hounsfield else []))
    weights = [TEXTURE_WEIGHT] * len(view.values) + [BONE_WEIGHT] * view.hounsfield
    derived = zip(view.memo["derived"], weights, strict=True)
    return channel_features(view) + [
        Feature(Volume(values, view.grid.index_to_world), weight) for values, weight in derived
    ]


def _to_bone(view: View) -> Array:
    """Return the distance in mm, found on every second voxel."""
    soft = channel_features(view)[0].image.array[::2, ::2, ::2] < BONE_HU
    apart = np.full(soft.shape, BONE_REACH) if soft.all() else ndimage.distance_transform_edt(soft, 2)
    fine = np.minimum(apart, BONE_REACH).astype(np.float32).repeat(2, 0).repeat(2, 1).repeat(2, 2)
    return view.spacing * ndimage.uniform_filter(fine[tuple(map(slice, view.grid.shape))], 2, origin=-1)
