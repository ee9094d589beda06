"""Version 1 to 2, for the parts that only gain their tags. Version 1 held bare fields, and arrays by name."""

from collections.abc import Callable
from typing import Any

from mreps.io.stored.codec import TAG, Load, Tree, Vocabulary, decode
from mreps.io.stored.vocabulary import GEOMETRY


def tagged(tag: str, fields: Tree, *arrays: str, **changes: Tree) -> Tree:
    """Return a part with its tag, with the fields that are `arrays` marked so, and with others changed."""
    return {TAG: tag} | fields | {name: {TAG: "array", "file": fields[name]} for name in arrays} | changes


def each(items: dict[str, Tree], upgraded: Callable[[Tree], Tree] = lambda item: item) -> Tree:
    return {TAG: "dict", "items": [[key, upgraded(item)] for key, item in items.items()]}


def only(fields: Tree, *names: str) -> Tree:
    return {name: fields[name] for name in names}


def value(tree: Tree, load: Load) -> Any:
    """Return an upgraded volume or m-rep itself, for a step that computes with it."""
    return decode(tree, Vocabulary(*GEOMETRY), load)


def volume(old: Tree) -> Tree:
    return tagged("volume", old, "array", "matrix")


def mrep(old: Tree) -> Tree:
    return tagged(
        "m-rep",
        old,
        "hubs",
        "directions",
        "lengths",
        figure=tagged("figure", old["figure"], indentation=False, subfigures=[]),
    )


def landmarks(old: Tree) -> Tree:
    return old and tagged("landmarks", old, "points", "tolerances_mm")


def fit(old: Tree) -> Tree:
    return tagged("fit", old, "distances", model=mrep(old["model"]))


def fits(old: Tree, load: Load) -> Tree:
    return tagged("fits", {"organs": each(old["organs"], fit)})
