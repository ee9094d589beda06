"""The elastic body, against laws and against a known motion of generated tissue."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support import clinic

from mreps.imaging.surface import Surface
from mreps.imaging.transforms import about, apply
from mreps.imaging.volume import Volume
from mreps.mechanics import fields
from mreps.mechanics.elasticity import Body
from mreps.mechanics.organs import Organ, moments
from mreps.medial.warp import Warp

GRID = clinic.grid_round(spacing=(2.0, 2.0, 2.0), reach=48)
BONE = clinic.CENTRE + [0, 32, 0]
COUCH = about(
    Rotation.from_rotvec([0.02, -0.03, 0.04]).as_matrix(), clinic.CENTRE, clinic.CENTRE + [3, -2, 2]
)


def test_a_rigid_motion_strains_nothing_and_a_bend_does():
    nodes = np.indices((9, 9, 9), np.float32).reshape(3, -1)
    body = Body(np.random.default_rng(0).uniform(1, 100, (9, 9, 9)).astype(np.float32))
    turn = np.cross([0.01, 0.02, -0.03], nodes.T).T + 0.5
    assert np.abs(body.forces(turn).reshape(3, 9, 9, 9)[:, 2:-2, 2:-2, 2:-2]).max() < 1e-3
    assert np.abs(body.forces(0.01 * nodes**2).reshape(3, 9, 9, 9)[:, 2:-2, 2:-2, 2:-2]).max() > 1


def test_a_folded_field_is_unfolded_where_it_folds_and_nowhere_else():
    field = np.zeros((3, 20, 9, 9), np.float32)
    field[0, 4, 4, 4], field[1, 15, 4, 4] = 3, 0.3
    mended = fields.unfolded(field)
    assert fields.jacobians(field).min() < 0 < fields.jacobians(mended).min()
    assert np.array_equal(mended[:, 12:], field[:, 12:])


def test_the_moments_of_a_solid_are_those_of_its_voxels():
    points = clinic.centres(GRID)[clinic.ellipsoid(GRID).array]
    centre, covariance = moments(clinic.ellipsoid_surface())
    assert centre == pytest.approx(points.mean(axis=0), abs=0.1)
    assert covariance == pytest.approx(np.cov(points.T), abs=1.5)


def truth(points):
    """The tissue twists about the organ, which no boundary shows. The bone moves with the couch alone."""
    arms = points - clinic.CENTRE
    soft = np.clip((np.linalg.norm((points - BONE) * [0.3, 1, 0.3], axis=-1) - 11) / 12, 0, 1)
    near = np.exp(-0.5 * (np.linalg.norm(arms, axis=-1) / 20) ** 2)
    return apply(COUCH, points + (soft * near)[..., None] * (np.cross([0.15, 0, 0], arms) + [3, 0, 0]))


def test_the_images_find_the_motion_within_and_round_an_organ_through_shading_and_bone_stays_rigid():
    rng, points = np.random.default_rng(0), clinic.centres(GRID)
    texture = 400 * ndimage.gaussian_filter(rng.standard_normal(GRID.shape), 1.5)
    bone = np.linalg.norm((points - BONE) * [0.3, 1, 0.5], axis=-1) < 7
    moving = Volume(texture + 900 * ndimage.gaussian_filter(bone * 1.0, 0.7), GRID.index_to_world)
    shaded = 0.8 * moving.sample(truth(points)) + 2 * (points[..., 0] - clinic.CENTRE[0])
    fixed = moving.with_array(shaded + rng.normal(0, 8, GRID.shape))
    surface = clinic.ellipsoid_surface()
    organs = [Organ(surface, Surface(truth(surface.vertices), surface.triangles))]

    def errors(warp):
        near = np.linalg.norm(points - clinic.CENTRE, axis=-1) < 25
        places = points[near], points[fixed.array > 500]
        return [np.linalg.norm(warp.points(at) - truth(at), axis=1).mean() for at in places]

    warp = Warp.driven(organs, images=(fixed, moving), ct=True)
    assert max(errors(warp)) < 0.4 and min(errors(Warp.driven(organs))) > 1 and warp.least_jacobian > 0.3
