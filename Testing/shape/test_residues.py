"""Statistics of locally aligned atom residues."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.stored import stored_again

from mreps.fitting.seed import ellipsoid
from mreps.imaging.transforms import affine
from mreps.medial.figure import Figure
from mreps.shape.prior import ShapePrior
from mreps.shape.residues import Residues

MODELS = [
    ellipsoid(Figure("slab", 6, 4), np.array([20.0, 12, 7])),
    ellipsoid(Figure("tube", 7, 8), np.array([30.0, 7, 7])),
]


def cost(residues, change):
    return change @ residues.precision @ change


@pytest.mark.parametrize("model", MODELS, ids=["slab", "tube"])
def test_from_one_case_rigid_motion_is_free_and_one_atoms_is_not(model):
    shape = ShapePrior.learn([model])
    residues = Residues.learn([model], shape)
    motion = affine(Rotation.from_rotvec([0.002, -0.003, 0.001]).as_matrix(), np.array([0.1, 0, -0.1]))
    lone = 0.1 * (np.arange(shape.chart.dimension) == 9)
    assert cost(residues, shape.chart.log(model.transformed(motion))) < 1e-3 * cost(residues, lone)
    assert np.linalg.eigvalsh(residues.precision)[6] > 1e-4


def test_an_atom_that_varies_by_itself_in_training_is_held_less():
    model, rng = MODELS[0], np.random.default_rng(0)
    chart = ShapePrior.learn([model]).chart
    loose = np.isin(chart.atom_of, [0, 1, 2, 3, 4, 5])
    models = [chart.exp(rng.normal(0, 0.6, chart.dimension) * loose) for _ in range(20)]
    held = Residues.learn(models, ShapePrior.learn(models)).precision.diagonal()
    assert np.median(held[chart.atom_of == 1]) < 0.2 * np.median(held[chart.atom_of == 21])


def test_what_the_object_stage_explains_is_no_residue():
    model = MODELS[0]
    alone = ShapePrior.learn([model])
    mode = np.random.default_rng(0).normal(0, 0.3, alone.chart.dimension)
    models = [alone.chart.exp(score * mode) for score in np.linspace(-1, 1, 10)]
    assert cost(Residues.learn(models, ShapePrior.learn(models)), mode) > 3 * cost(
        Residues.learn([model], alone), mode
    )


def test_stored_residues_give_the_same_precision():
    residues = Residues.learn(MODELS[:1], ShapePrior.learn(MODELS[:1]))
    assert stored_again(residues).precision == pytest.approx(residues.precision)
