"""What to do with each structure of a plan: as the user says, or by its type, its name and its contours."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Volume
from mreps.mechanics.images import BONE_HU
from mreps.radiotherapy.recognition import recognised
from mreps.radiotherapy.rules import Operand, Rule, parsed, sources, written
from mreps.radiotherapy.structures import ROLES, Role, Structure

_BONE = re.compile(r"bone|femur|femor|mandib|vertebr|sacrum|pubi[cs]|humer|clavic|skull|\b(ribs?|hip)\b")
_AID = re.compile(  # a planner's aid, which has no boundary of its own in the image
    r"^[zx] |^zz|opt(?!ic)|\bring|shell|minus|overlap|avoid|art[ie]fact|\bair\b|bolus|wall|eval"
    r"| [-+&] |\w ?[-+&/] ?[pcg]tv"
)
_NO_ORGAN = re.compile(r"dose|\biso|(\d|\b)c?gy\b|itv|prv")
_ANATOMY = ("", "ORGAN", "AVOIDANCE", "CTV", "GTV")
_BY_KIND: dict[str, Role] = {
    "EXTERNAL": "body",
    "SUPPORT": "couch",
    "FIXATION": "couch",
    "ISOCENTER": "couch",
}
LEAST_SLICES, LEAST_ML = 3, 0.5
WHOLE = 0.9  # of an organ's boundary must be one piece


def with_roles(
    structures: Sequence[Structure],
    image: Volume,
    ct: bool,
    organs: Collection[str],
    asked: Mapping[str, str],
) -> tuple[Structure, ...]:
    """Return the structures with their roles. `organs` are names of standard organs.

    `asked` gives some of them a role or a rule.
    """
    names = [one.name for one in structures]
    chosen = {_known(name, names): how.strip() for name, how in asked.items()}
    done = {one.name: _as_asked(one, chosen[one.name], names) for one in structures if one.name in chosen}
    earlier: dict[str, Surface] = {}
    for one in sorted(structures, key=lambda one: _rank(one, organs)):
        if one.name not in done:
            role = _role(one, image, ct, one.name in organs)
            usable = {name: surface for name, surface in earlier.items() if not _needs(name, one.name, done)}
            rule = _rule(one, usable, image) if role in ("mrep", "warp") else None
            done[one.name] = (
                replace(one, role="derived", rule=written(rule)) if rule else replace(one, role=role)
            )
        if one.surface and done[one.name].role not in ("skip", "couch"):
            earlier[one.name] = one.surface
    in_order(found := tuple(done[name] for name in names))
    return found


def in_order(structures: Sequence[Structure]) -> list[Structure]:
    """Return those that are not left out, each after those that it is made of."""
    kept = {one.name: one for one in structures if one.role != "skip"}
    needs = {name: sources(parsed(one.rule)) if one.rule else [] for name, one in kept.items()}
    if lost := [source for own in needs.values() for source in own if source not in kept]:
        raise InputError(f"A rule needs {listed(lost)}, which is left out. Give it another role.")
    try:
        return [kept[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        raise InputError(f"The rules of {listed(error.args[1][1:])} go round in a circle.") from None


def targets(structures: Sequence[Structure]) -> list[str]:
    """Return what must be covered: the clinical targets, or what the PTVs grow from, or else the PTVs."""
    solid = [one for one in structures if one.surface and one.role != "skip"]
    planning = [one for one in solid if one.likely_kind == "PTV"]
    grown = [name for one in planning if one.rule for name in _grown_from(parsed(one.rule))]
    clinical = [one.name for one in solid if one.likely_kind in ("CTV", "GTV")]
    inner = [one.name for one in solid if one.name in grown and one not in planning]
    return clinical or inner or [one.name for one in planning]


def _grown_from(rule: Operand | tuple[float, ...]) -> list[str]:
    if isinstance(rule, Rule):
        return _grown_from(rule.left) + (_grown_from(rule.right) if rule.sign == "+" else [])
    return sources(rule)


def _known(name: str, names: Sequence[str]) -> str:
    alike = [name] if name in names else [one for one in names if one.casefold() == name.strip().casefold()]
    if len(alike) != 1:
        raise InputError(f"The plan has no structure {name}. Choose among: {listed(names)}.")
    return alike[0]


def _as_asked(structure: Structure, how: str, names: Sequence[str]) -> Structure:
    for role in ROLES:
        if role == how.casefold() != "derived" and not (role == "body" and how != role and how in names):
            if role in ("mrep", "body") and not structure.surface:
                raise InputError(f"{structure.name} has no closed contours, so it cannot be {ROLES[role]}.")
            return replace(structure, role=role)
    return replace(structure, role="derived", rule=written(_respelled(parsed(how), names)))


def _respelled(rule: Operand, names: Sequence[str]) -> Operand:
    if isinstance(rule, str):
        return _known(rule, names)
    right = rule.right if isinstance(rule.right, tuple) else _respelled(rule.right, names)
    return Rule(_respelled(rule.left, names), rule.sign, right)


def _needs(name: str, source: str, done: Mapping[str, Structure]) -> bool:
    """Whether the rules so far make one structure of another."""
    reached = [name]
    for one in reached:
        rule = done[one].rule if one in done else ""
        reached += [other for other in (sources(parsed(rule)) if rule else []) if other not in reached]
    return source in reached


def _words(structure: Structure) -> str:
    return structure.name.casefold().replace("_", " ")


def _is_anatomy(structure: Structure, known: bool) -> bool:
    name, kind = _words(structure), structure.likely_kind
    other = _AID.search(name) or (kind not in ("CTV", "GTV") and _NO_ORGAN.search(name))
    return known or (kind in _ANATOMY and not other)


def _rank(structure: Structure, organs: Collection[str]) -> tuple[int, float, bool]:
    """Anatomy comes first and then planning volumes, each from small to large; then the planner's aids."""
    volume, kind = structure.surface.volume_mm3 if structure.surface else 0.0, structure.likely_kind
    if kind == "EXTERNAL" or _is_anatomy(structure, structure.name in organs):
        return 0, round(volume), kind == "CTV"
    return (2, -volume, False) if _AID.search(_words(structure)) else (1, volume, False)


def _role(structure: Structure, image: Volume, ct: bool, known: bool) -> Role:
    surface, kind = structure.surface, structure.likely_kind
    if kind in _BY_KIND:
        return _BY_KIND[kind] if surface or kind != "EXTERNAL" else "rigid"
    if surface is None:
        return "warp" if any(len(mark.points) > 1 for mark in structure.marks) else "rigid"
    if kind not in ("CTV", "GTV", "PTV"):
        shell = image.sample(surface.offset(np.full(len(surface.vertices), -1.5)).vertices[::5])
        dense = ct and not known and _is_anatomy(structure, False) and np.mean(shell > BONE_HU[1]) > 0.5
        if dense or _BONE.search(_words(structure)):
            return "rigid"
    return "mrep" if _is_anatomy(structure, known) and _suits_an_mrep(surface, image) else "warp"


def _suits_an_mrep(surface: Surface, image: Volume) -> bool:
    count, corners = len(surface.vertices), surface.triangles
    edges = sparse.coo_array(
        (np.ones(corners.size), (corners.ravel(), np.roll(corners, 1, 1).ravel())), (count, count)
    )
    largest = np.bincount(connected_components(edges, directed=False)[1], surface.areas).max()
    thick = np.ptp(image.grid.index(surface.vertices), axis=0).min() > LEAST_SLICES - 0.5
    seen = image.grid.contains(surface.vertices).mean()
    return bool(
        largest > WHOLE * surface.areas.sum()
        and thick
        and surface.volume_mm3 > 1000 * LEAST_ML
        and seen > 0.5
    )


def _rule(structure: Structure, earlier: Mapping[str, Surface], image: Volume) -> Operand | None:
    """A small structure is a voxel from many a rule by chance, so anatomy is held to the plain ones."""
    if not (structure.surface and earlier):
        return None
    rule = recognised(structure.surface, earlier, image.index_to_world[:3, :3])
    if rule and structure.likely_kind in ("", "ORGAN") and _is_anatomy(structure, False):
        names = sources(rule)
        bare = written(rule).count(" + ") + written(rule).count(" - ") + written(rule).count(" & ") < len(
            names
        )
        return rule if bare or len(set(names)) == 1 else None
    return rule
