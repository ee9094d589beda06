"""Maps of probabilities, as networks write them: one for an organ, or a channel for each label value."""

from collections.abc import Sequence

import numpy as np

from mreps.base.errors import InputError
from mreps.imaging.volume import Volume
from mreps.io.labels.choosing import lone_organ
from mreps.io.organs import Wanted, terms_of

_SLACK = 0.05  # interpolation overshoots 0 and 1
_NEAR_WHOLE = 0.01


def are_probabilities(layers: Sequence[Volume]) -> bool:
    """Return whether values lie between 0 and 1, and are more than one mask."""
    arrays = [layer.array for layer in layers]
    if not all(np.nanmin(array) >= -_SLACK and np.nanmax(array) <= 1 + _SLACK for array in arrays):
        return False
    first = arrays[0]
    return len(arrays) > 1 or bool(
        first.dtype.kind == "f" and (np.abs(first - 0.5) < 0.5 - _NEAR_WHOLE).any()
    )


def probabilities_in(
    layers: Sequence[Volume], organs: Sequence[Wanted], source: object, stem: str
) -> tuple[dict[str, Volume], str]:
    """Return each organ's map, which is all 0 if it nowhere passes one half; and what there is, in words.

    Channels are in the order of the label values: from the background's 0 if they sum to 1, and else from 1.
    """
    arrays = [np.nan_to_num(layer.array).astype(np.float32, copy=False) for layer in layers]
    if len(arrays) == 1:
        maps, present = dict.fromkeys(lone_organ(organs, stem), arrays[0]), "one map of probabilities"
    else:
        first = (
            0
            if np.allclose(np.sum([array[::4, ::4, ::2] for array in arrays], axis=0), 1, atol=_SLACK)
            else 1
        )
        channels, maps = dict(enumerate(arrays, first)), {}
        for organ in organs:
            values = [term for term in terms_of(organ.value) if isinstance(term, int)]
            if not values:
                raise InputError(
                    f"{source} has {len(arrays)} channels of probabilities. "
                    f"Say which is the {organ.name}, as in --organ '{organ.name}=1'."
                )
            if own := [channels[value] for value in values if value in channels]:
                maps[organ.name] = np.sum(own, axis=0)
        present = f"probabilities of the values {first} to {max(channels)}"
    return {
        name: layers[0].with_array(array.clip(0, 1) * (array.max() > 0.5)) for name, array in maps.items()
    }, present
