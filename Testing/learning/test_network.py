import numpy as np
from scipy import special

from mreps.learning.network import Network


def trained(seed):
    """Learn the chance of being in a blurred disc, from yes-or-no answers and badly conditioned inputs."""
    rng = np.random.default_rng(seed)

    def batch():
        inputs, chances = examples(rng, 256)
        return inputs, (rng.random(chances.shape) < chances).astype(np.float32)

    return Network.random((3, 32, 16, 1), rng).trained(batch, 900)


def examples(rng, count):
    x, y = rng.uniform(-2, 2, (2, count))
    inputs = np.column_stack([np.ones(count), x + 0.3 * y, x - 0.3 * y]).astype(np.float32)
    return inputs, special.expit(3 * (1.2 - np.hypot(x, y)))[:, None]


def test_it_learns_true_probabilities():
    inputs, chances = examples(np.random.default_rng(9), 2000)
    assert np.abs(special.expit(trained(0).logits(inputs)) - chances).mean() < 0.025


def test_the_same_seed_gives_the_same_network():
    assert all(map(np.array_equal, trained(1).layers, trained(1).layers))
