"""A first m-rep for a shape, with its figure and grid chosen from that shape."""

import numpy as np

from mreps.base.arrays import Array, unit
from mreps.base.choices import FigureChoice
from mreps.fitting.spine import Spine
from mreps.medial.figure import Figure
from mreps.medial.legality import nearest_legal
from mreps.medial.mrep import MRep

SLAB_ATOMS = 54
CONE_SPOKES = 10
FLATTEST = 1.7  # the width of a tube over its thickness, at most
TUBE_SLENDERNESS = 3.6  # length over mean diameter


def choose_figure(spines: list[Spine], choice: FigureChoice, atoms: int = SLAB_ATOMS) -> Figure:
    """Return the figure for a population: a tube if it is long and round, with cells near square."""
    length = np.median([spine.length for spine in spines])
    width, thickness = np.median([spine.half_axes for spine in spines], axis=0)
    slenderness = length / (width + thickness)
    flattest = min(
        1 + slenderness / 9, FLATTEST
    )  # the longer it is, the less a slab's few rows can follow it
    round_enough = slenderness > TUBE_SLENDERNESS and width < flattest * thickness
    if choice == "tube" or (choice == "auto" and round_enough):
        rows = np.clip(4 * slenderness, 8, 22) * np.sqrt(atoms / SLAB_ATOMS)
        return Figure("tube", round(rows), CONE_SPOKES)
    cols = int(
        np.clip(round(np.sqrt(atoms * 2 * width / length)), round(0.53 * np.sqrt(atoms)), np.sqrt(atoms))
    )
    cols = int(np.clip(cols, 3, None if width > length / 8 else 5))
    return Figure("slab", round(atoms / cols), cols)


def seed(spine: Spine, figure: Figure) -> MRep:
    """Return a legal m-rep along the spine: a straight one, bent and tapered as far as it stays legal."""
    width, thickness = spine.half_axes
    half = spine.length / 2
    straight = ellipsoid(figure, np.array([half, width, thickness]))
    wide = np.linalg.eigh(spine.sections.mean(axis=0))[1][:, 1]
    turn = np.array([wide, [-wide[1], wide[0]]])

    def bent(points: Array) -> Array:
        centres, frames, _ = spine.at(points[:, 0] + half)
        return centres + np.einsum("pk,pki->pi", points[:, 1:] @ turn, frames[:, 1:])

    centre, frame, _ = (value[0] for value in spine.at(np.array([half])))
    axes = np.vstack([frame[0], turn @ frame[1:]])
    return nearest_legal(straight.warped(bent), straight.warped(lambda points: centre + points @ axes))


def ellipsoid(figure: Figure, half_axes: Array) -> MRep:
    """Return a legal m-rep of about this size at the origin: longest along x, thinnest along z."""
    return (_slab if figure.kind == "slab" else _tube)(figure, half_axes)


def _slab(figure: Figure, half_axes: Array) -> MRep:
    along, across = (x.ravel() for x in np.mgrid[-1 : 1 : figure.rows * 1j, -1 : 1 : figure.cols * 1j])
    disc = np.column_stack([along * np.sqrt(1 - 0.2 * across**2), across * np.sqrt(1 - 0.45 * along**2)])
    radius = np.linalg.norm(disc, axis=1)
    disc, radius = disc / radius.max(), radius / radius.max()
    sheet = np.maximum(half_axes[:2] - half_axes[2], 0.4 * half_axes[:2])
    hubs = np.column_stack([disc * sheet, np.zeros(len(disc))])
    outward = np.column_stack([disc * (half_axes[:2] - sheet), np.zeros(len(disc))])
    up = half_axes[2] * np.sqrt(1 - 0.7 * radius**2)[:, None] * np.array([0, 0, 1])
    rim = figure.wiring.rim
    crests = outward[rim] / radius[rim, None]
    tips = np.concatenate([hubs + 0.8 * outward + up, hubs + 0.8 * outward - up, hubs[rim] + crests])
    return MRep.reaching(figure, hubs, tips)


def _tube(figure: Figure, half_axes: Array) -> MRep:
    radius = np.sqrt(half_axes[1] * half_axes[2])
    cap, along = min(radius, half_axes[0] / 2), np.linspace(-1, 1, figure.rows)
    lean = np.clip((np.abs(along) - 1) * half_axes[0] / (3 * cap) + 1, 0, 1) * np.sign(along) * 0.7
    axis = np.broadcast_to([1.0, 0, 0], (figure.rows, 3))
    first = unit(np.column_stack([lean, np.ones_like(lean), 0 * lean]))
    lengths = np.concatenate([np.full(figure.spokes - 2, radius), [cap, cap]])
    return MRep(
        figure, axis * along[:, None] * (half_axes[0] - cap), np.stack([axis, first], axis=1), lengths
    )
