"""Training examples for the learned match, from randomly altered copies of the labelled scans."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from mreps.appearance.example import Example
from mreps.appearance.learned.alterations import altered
from mreps.appearance.learned.features import PLACE_FEATURES, SHARP_FEATURES, Locator, neighbours, patches
from mreps.appearance.learned.match import band_mm
from mreps.appearance.view import resampled
from mreps.base.arrays import Array, unit
from mreps.imaging.transforms import about
from mreps.medial.mrep import MRep

VOXELS = 3000  # taken from each copy
BATCH = 512
JITTER, MIXING = 0.2, 0.4


@dataclass(frozen=True, eq=False)
class Lessons:
    inputs: Array  # (n, features)
    wanted: Array  # (n, 27): the share of each voxel's neighbours that is inside
    cases: Array  # (n,)
    one_patient: bool

    @classmethod
    def of(
        cls,
        examples: Sequence[tuple[int, Example]],
        mean: MRep,
        spacing: float,
        widest_mm: float,
        one_patient: bool,
        rng: np.random.Generator,
    ) -> "Lessons":
        """Take voxels from one altered copy of each of these (case, example)."""
        copies = [
            _lesson(_posed(example, spacing, rng), mean, spacing, widest_mm, rng) for _, example in examples
        ]
        inputs, wanted = (np.concatenate(column) for column in zip(*copies, strict=True))
        return cls(
            inputs,
            wanted,
            np.repeat([case for case, _ in examples], [len(each) for each, _ in copies]),
            one_patient,
        )

    def batches(
        self, rng: np.random.Generator, without: Sequence[int] = ()
    ) -> Callable[[], tuple[Array, Array]]:
        """Return a source of random batches.

        A network soon knows each patient by their texture. Across patients that is overfitting, which
        jitter and mixing hold back; within one patient it is just what is wanted.
        """
        rows = np.flatnonzero(~np.isin(self.cases, without))
        jitter = rng.standard_normal((16 * BATCH, self.inputs.shape[1]), np.float32) * np.float32(JITTER)
        jitter[:, :PLACE_FEATURES] = 0
        jitter[:, PLACE_FEATURES : PLACE_FEATURES + SHARP_FEATURES] *= 0.3

        def batch() -> tuple[Array, Array]:
            picks = rows[rng.integers(len(rows), size=BATCH)]
            inputs, wanted = self.inputs.take(picks, axis=0), self.wanted.take(picks, axis=0)
            if not self.one_patient:
                share = MIXING * rng.random((BATCH, 1), np.float32) ** 2
                inputs += share * (inputs[::-1] - inputs) + jitter[rng.integers(15 * BATCH) :][:BATCH]
                wanted += share * (wanted[::-1] - wanted)
            return inputs, wanted

        return batch


def _posed(example: Example, spacing: float, rng: np.random.Generator) -> Example:
    """Turn, stretch and shear a case. At the scale of a patch, any smooth deformation is of this kind."""
    centre, stretch = example.model.tips.mean(axis=0), rng.normal(0, 0.06, (3, 3))
    turn = Rotation.from_rotvec(rng.normal(0, 0.07, 3)).as_matrix()
    pose = about(turn @ (np.eye(3) + (stretch + stretch.T) / 2), centre, centre + rng.uniform(0, spacing, 3))
    source = replace(example.source, scan=example.source.scan.transformed(pose))
    return Example(source, example.mask.transformed(pose), example.model.transformed(pose), example.mean)


def _lesson(
    example: Example, mean: MRep, spacing: float, widest_mm: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return inputs and wanted outputs.

    Each voxel is told its place on a model that is wrong by a random amount, and roughly how wrong, so
    that one network learns how far to trust a rough start and a nearly finished result alike.
    """
    surface, locator = example.model.surface, Locator(example.model, example.mean or mean)
    view = example.source.view(example.model.tips, 2 * widest_mm + 4 * spacing, spacing)
    grid, truth = view.grid, resampled(example.mask, view.grid)
    view = altered(view, truth, example.model, rng)

    spreads = np.exp(rng.uniform(np.log(1.0 * spacing), np.log(1.2 * widest_mm), VOXELS))
    close, anywhere = (
        1.5 * spacing * rng.standard_normal(VOXELS),
        band_mm(spreads, spacing) * rng.uniform(-1, 1.3, VOXELS),
    )
    depths = np.where(rng.random(VOXELS) < 0.4, close, anywhere)
    feet = rng.choice(len(surface.areas), VOXELS, p=surface.areas / surface.areas.sum())
    voxels = np.rint(grid.index(surface.vertices[feet] + depths[:, None] * surface.normals[feet])).astype(int)
    voxels = voxels.clip(1, np.array(grid.shape) - 2)
    seen = view.field_of_view.contains(grid.world(voxels))
    voxels, spreads = voxels[seen], spreads[seen]

    sizes = spreads * np.exp(rng.normal(0, 0.45, len(voxels)))
    believed = grid.world(voxels) + sizes[:, None] * rng.standard_normal(voxels.shape)
    feet = locator.nearest(believed)[1]
    normals = unit(surface.normals[feet] + rng.normal(0, 0.15, believed.shape))
    inputs = np.concatenate(
        [locator.features(believed, feet, spreads, spacing), patches(view, voxels, normals)], axis=1
    )
    return inputs, np.clip(1.5 * truth.take(neighbours(voxels, grid.shape)) - 0.25, 0, 1)
