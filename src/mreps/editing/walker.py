"""The random walker (Grady, 2006): how likely a walk from each voxel is to end on one side."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mreps.base.arrays import Array

EDGE = 0.8  # times the noise: the step in grey value that a walker crosses a third as readily
LEAST_NOISE = 0.08
STEPS = 14  # of conjugate gradients; each carries the seeds one voxel further


def walked(image: Array, spacing: Array, wins: Array, losses: Array, start: Array) -> Array:
    """Return each voxel's chance that a walk from it wins. A walker hardly crosses an edge of the image.

    `wins` and `losses` are the rates at which walks end at each voxel, and `start` is a first guess. They
    are flat, and so is the answer.
    """
    values, strides = image.ravel(), (image.shape[1] * image.shape[2], image.shape[2], 1)
    steps = [np.abs(values[stride:] - values[:-stride]) for stride in strides]
    noise = float(np.median(steps[spacing.argmin()][::7])) + LEAST_NOISE
    diagonal, links = (wins + losses + 1e-3).astype(np.float32), []
    for axis, stride in enumerate(strides):
        rates = np.zeros(image.shape, np.float32)
        ease = 1 / (1 + np.square(steps[axis] / (EDGE * noise)))
        rates.ravel()[:-stride] = ease * np.sqrt(ease) / spacing[axis] ** 2
        np.moveaxis(rates, axis, 0)[-1] = 0
        links.append(link := rates.ravel()[:-stride])
        diagonal[stride:] += link
        diagonal[:-stride] += link

    def balance(chances: Array) -> Array:
        left = diagonal * chances
        for stride, link in zip(strides, links, strict=True):
            left[stride:] -= link * chances[:-stride]
            left[:-stride] -= link * chances[stride:]
        return left

    system, scaling = (
        LinearOperator((len(values),) * 2, work, dtype=np.float32)
        for work in (balance, lambda left: left / diagonal)
    )
    return cg(system, wins.astype(np.float32), start.astype(np.float32), maxiter=STEPS, M=scaling)[0]
