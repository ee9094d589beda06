"""Organs as users name them."""

from collections.abc import Iterable, Mapping

from mreps.base.errors import InputError
from mreps.io.organs import match_name
from mreps.segmentation.cohort import Organ

OrganNames = str | Iterable[str | Organ] | Mapping[str, int | str | None]
"""`"NAME"` or `"NAME=VALUE"`, several of them, or {name: value}."""


def named_organs(names: OrganNames) -> tuple[Organ, ...]:
    if isinstance(names, Mapping):
        organs = [Organ(name, value) for name, value in names.items()]
    else:
        listed = [names] if isinstance(names, str) else names
        organs = [name if isinstance(name, Organ) else _parsed(name) for name in listed]
    seen = [organ.name.casefold() for organ in organs]
    for organ in organs:
        if seen.count(organ.name.casefold()) > 1:
            raise InputError(f"The organ {organ.name} is named twice. Give each organ a name of its own.")
        if organ.value == 0:
            raise InputError(f"The value 0 is the background. Give the label value of the {organ.name}.")
    return tuple(organs)


def required_organs(names: OrganNames) -> tuple[Organ, ...]:
    organs = named_organs(names)
    if not organs:
        raise InputError("No organ is named. Add --organ NAME or NAME=VALUE; `mreps info` lists a file's.")
    return organs


def known_name(name: str, known: Iterable[str], holder: str) -> str:
    """Return the spelling of `name` among `known`."""
    candidates = list(known)
    index = match_name(name, candidates)
    if index is None:
        raise InputError(f"The {holder} has no {name}. Choose among: {', '.join(candidates)}.")
    return candidates[index]


def among(trained: tuple[Organ, ...], names: OrganNames) -> tuple[Organ, ...]:
    """Return these organs of a prior, or all; each with the value given now, else that of training."""
    values = {organ.name: organ.value for organ in trained}
    chosen = [(known_name(organ.name, values, "prior"), organ.value) for organ in named_organs(names)]
    return tuple(Organ(name, values[name] if value is None else value) for name, value in chosen) or trained


def _parsed(text: str) -> Organ:
    cut = text.find("=", 1)  # a name may begin with one
    name, value = (text.strip(), None) if cut < 0 else (text[:cut].strip(), text[cut + 1 :].strip())
    if not name or value == "":
        raise InputError(f'"{text}" is no organ. Write NAME or NAME=VALUE, as in bladder=1.')
    return Organ(name, int(value) if value and value.isdecimal() else value)
