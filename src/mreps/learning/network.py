"""A small multilayer perceptron, and its training, in numpy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from mreps.base.arrays import Array

RATE = 0.01
DECAY = 0.2
MOMENTUM, MEMORY = 0.9, 0.98
NOISE_ROWS = 4096  # are drawn once, and used again

Slope = Callable[[Array, Array], Array]
"""The derivative of a loss by the outputs, given those and the targets."""


def cross_entropy(logits: Array, probabilities: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits) - probabilities


@dataclass(frozen=True, eq=False)
class Network:
    """Each layer is (inputs, outputs). The first input is a constant 1, which each layer passes on."""

    layers: tuple[Array, ...]

    @classmethod
    def random(cls, sizes: tuple[int, ...], rng: np.random.Generator) -> "Network":
        shapes = zip(sizes, sizes[1:], strict=False)
        return cls(
            tuple((rng.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32) for shape in shapes)
        )

    def logits(self, inputs: Array) -> Array:
        return _forward(self.layers, inputs)[-1]

    def trained(
        self,
        batch: Callable[[], tuple[Array, Array]],
        steps: int,
        rates: tuple[float, float] = (1, 0),
        loss: Slope = cross_entropy,
    ) -> "Network":
        """Minimise a loss on batches of (inputs, targets), as the rate falls between two shares."""
        layers = [layer.copy() for layer in self.layers]
        optimisers = [_Adam(layer.shape) for layer in layers]
        for step in range(1, steps + 1):
            inputs, wanted = batch()
            *activations, logits = _forward(layers, inputs)
            error = loss(logits, wanted) / len(inputs)
            rate = RATE * min(step / 20, 1) * float(np.interp(step, (0, steps + 1), rates))
            for depth in reversed(range(len(layers))):
                change = optimisers[depth].direction(activations[depth], activations[depth].T @ error, step)
                if depth:
                    error = error @ layers[depth].T
                    error *= activations[depth] > 0
                    error[:, 0] = 0
                layers[depth] *= 1 - rate * DECAY
                layers[depth] -= rate * change
        return Network(tuple(layers))


def batches(
    inputs: Array, targets: Array, size: int, sds: Array, rng: np.random.Generator
) -> Callable[[], tuple[Array, Array]]:
    """Return what draws a random batch of these samples, with noise of these SDs on the last inputs."""
    noise = rng.standard_normal((NOISE_ROWS + size, inputs.shape[1]), np.float32)
    noise *= np.pad(sds, (inputs.shape[1] - len(sds), 0)).astype(np.float32)

    def batch() -> tuple[Array, Array]:
        some, at = rng.integers(len(inputs), size=size), rng.integers(NOISE_ROWS)
        return inputs.take(some, axis=0) + noise[at : at + size], targets.take(some, axis=0)

    return batch


def _forward(layers: tuple[Array, ...] | list[Array], inputs: Array) -> list[Array]:
    activations = [inputs]
    for layer in layers[:-1]:
        hidden = activations[-1] @ layer
        np.maximum(hidden, 0, out=hidden)
        hidden[:, 0] = 1
        activations.append(hidden)
    return [*activations, activations[-1] @ layers[-1]]


class _Adam:
    """Adam along the principal axes of a layer's inputs, which are too correlated for plain Adam."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.mean, self.square = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self.axes = np.eye(shape[0], dtype=np.float32)
        self.scatter = np.zeros_like(self.axes)

    def direction(self, inputs: Array, gradient: Array, step: int) -> Array:
        if step % 25 == 1:
            self.scatter = 0.7 * self.scatter + inputs.T @ inputs
        if step in (1, 26, 76) or step % 200 == 1:
            axes = linalg.eigh(self.scatter, driver="evd", check_finite=False)[1]
            turn, self.axes = axes.T @ self.axes, axes
            self.mean, self.square = turn @ self.mean, turn**2 @ self.square
        gradient = self.axes.T @ gradient
        self.mean += (1 - MOMENTUM) * (gradient - self.mean)
        self.square += (1 - MEMORY) * (gradient * gradient - self.square)
        return self.axes @ (self.mean / (np.sqrt(self.square / (1 - MEMORY**step)) + 1e-6))
