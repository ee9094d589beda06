from dataclasses import replace

import numpy as np
from scipy import ndimage
from support.results import GRID, Z, slab

from mreps.appearance.example import Example
from mreps.appearance.patient_template import PatientTemplate
from mreps.appearance.view import Source
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Scan, Volume

SHIFT = np.array([1.5, -1.0, 0.8])


def textured(seed, shift=(0, 0, 0)):
    """Soft tissue in which the organ has no contrast at all."""
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(GRID.shape), 2.5)
    scan = Scan((Volume(30 * texture / texture.std(), affine(shift=np.array(shift)) @ GRID.index_to_world),))
    return Source(scan, True)


def looked(source):
    template = PatientTemplate.learn([Example(textured(0), slab().surface.fill(GRID), slab())], 1.0)
    return template.evaluate(source, slab())


def test_texture_alone_carries_the_boundary_to_a_new_day():
    found = looked(textured(0, SHIFT)).boundary
    assert np.linalg.norm(found.points - looked(textured(0)).boundary.points - SHIFT, axis=1).mean() < 0.2
    assert np.abs(slab().surface.heights(found.points - SHIFT)[0]).mean() < 0.2
    assert found.trust.min() > 0.9


def test_unrelated_tissue_is_not_trusted():
    found = looked(textured(1))
    assert found is None or found.boundary.trust.max() < 0.5


def test_tissue_that_the_start_puts_in_bone_does_not_send_the_warp_astray():
    shift = np.array([0.0, 0, 4])
    source = textured(0, shift)
    image = source.scan.image
    bone = image.with_array(np.where(Z + shift[2] < -7, 800, image.array))
    found = looked(replace(source, scan=Scan((bone,)))).boundary
    assert np.abs(slab().surface.heights(found.points - shift)[0]).max() < 1.5
