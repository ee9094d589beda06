"""Organs as users name them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.base.organ import Organ
from mreps.io.datasets import dataset_of
from mreps.io.organs import match_name, remembered, stated, terms_of
from mreps.workflows.inputs.listing import expanded, is_manifest, is_path

OrganNames = str | Iterable[str | Organ] | Mapping[str, int | str | Iterable[int | str] | None] | None
"""`"NAME"` or `"NAME=VALUE"`, several of them, or {name: value}. "1,2" or (1, 2) unites two values."""


def named_organs(names: OrganNames) -> tuple[Organ, ...]:
    if isinstance(names, Mapping):
        organs = [Organ(name, _value(value)) for name, value in names.items()]
    else:
        listed = [names] if isinstance(names, str) else names or ()
        organs = [name if isinstance(name, Organ) else _parsed(name) for name in listed]
    seen = [organ.name.casefold() for organ in organs]
    for organ in organs:
        if seen.count(organ.name.casefold()) > 1:
            raise InputError(f"The organ {organ.name} is named twice. Give each organ a name of its own.")
        if 0 in terms_of(organ.value):
            raise InputError(f"The value 0 is the background. Give the label value of the {organ.name}.")
    return tuple(organs)


def required_organs(names: OrganNames, *inputs: Any) -> tuple[Organ, ...]:
    """A `dataset.json` with the `inputs` gives the organs' values, and all the organs if none is named."""
    organs = named_organs(names)
    if organs and all(isinstance(term, int) for organ in organs for term in terms_of(organ.value) or [""]):
        return organs
    described = next(filter(None, map(_described, inputs)), {})
    organs = tuple(_with_value(organ, described) for organ in organs) or named_organs(described)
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


def among(trained: tuple[Organ, ...], names: OrganNames, holder: str = "prior") -> tuple[Organ, ...]:
    """Return these organs of a prior, or all; each with the value given now, else that of training."""
    values = {organ.name: remembered(organ.value) for organ in trained}
    chosen = [(known_name(organ.name, values, holder), organ.value) for organ in named_organs(names)]
    every = chosen or [(name, None) for name in values]
    return tuple(Organ(name, values[name] if value is None else value) for name, value in every)


def _parsed(text: str) -> Organ:
    cut = text.find("=", 1)  # a name may begin with one
    name, value = (text.strip(), None) if cut < 0 else (text[:cut].strip(), text[cut + 1 :].strip())
    if not name or value == "":
        raise InputError(f'"{text}" is no organ. Write NAME or NAME=VALUE, as in bladder=1.')
    return Organ(name, _value(value))


def _value(value: Any) -> int | str | None:
    """Return a whole number, a name, or the text of a union such as "1,2", marked as the user's."""
    if value is None:
        return None
    text = ",".join(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else value
    if not isinstance(text, str):
        return stated(int(text))
    terms = terms_of(text)
    if not terms:
        raise InputError(f'"{text}" is no label value. Write a number or a name, or several, as in 1,2.')
    numbers = [term for term in dict.fromkeys(terms) if isinstance(term, int)]
    if any(isinstance(term, str) for term in terms):
        return stated(text)
    return stated(",".join(map(str, numbers)) if numbers[1:] else numbers[0])


def _described(inputs: Any) -> dict[str, int | str]:
    given = expanded(inputs) if is_path(inputs) or isinstance(inputs, set | frozenset | list) else None
    first = next(iter(given), None) if isinstance(given, frozenset | list) else given
    dataset = dataset_of(first) if isinstance(first, Path) and not is_manifest(first) else None
    return dataset.organs if dataset else {}


def _with_value(organ: Organ, described: Mapping[str, int | str]) -> Organ:
    """Turn the data set's names, the organ's own or those given as its value, into label values."""
    names, values = list(described), list(described.values())
    terms = terms_of(organ.value) or [organ.name]
    places = [match_name(term, names) if isinstance(term, str) else None for term in terms]
    if all(place is None for place in places):
        return organ
    parts = (term if place is None else values[place] for term, place in zip(terms, places, strict=True))
    return Organ(organ.name, _value(list(parts)))
