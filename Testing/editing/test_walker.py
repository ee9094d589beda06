import numpy as np

from mreps.editing.walker import walked


def chances(image):
    """Walks along a bar win at its first voxel and lose at its last."""
    first = np.broadcast_to(np.arange(9)[:, None, None] == 0, (9, 3, 3))
    wins, losses = (1e3 * each.ravel() for each in (first, first[::-1]))
    bar = np.broadcast_to(np.float32(image)[:, None, None], first.shape)
    return walked(bar, np.ones(3), wins, losses, first.ravel()).reshape(first.shape)[:, 1, 1]


def test_in_an_even_image_the_chance_falls_in_a_line():
    assert np.allclose(chances(np.zeros(9)), np.linspace(1, 0, 9), atol=0.01)


def test_a_walker_hardly_crosses_an_edge():
    assert np.allclose(chances(np.arange(9) > 5), np.arange(9) <= 5, atol=0.03)
