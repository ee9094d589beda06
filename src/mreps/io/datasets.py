"""The `dataset.json` of an nnU-Net or Medical Segmentation Decathlon folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mreps.io.files import read_json, reading
from mreps.io.organs import terms_of

DATASET_FILE = "dataset.json"
_NO_ORGANS = ("background", "ignore")


@dataclass(frozen=True)
class Dataset:
    organs: dict[str, int | str]  # each one's label value, or the several that it unites, as "1,2"
    channels: int  # how many images a case has; 0 if it does not say


def dataset_of(path: Path) -> Dataset | None:
    """Return the description of the data set that a folder is or lies in, or that a file's folder does."""
    folder = path if path.is_dir() else path.parent
    file = next(
        (file for file in (folder / DATASET_FILE, folder.parent / DATASET_FILE) if file.is_file()), None
    )
    if file is None:
        return None
    with reading(file, "description of a data set"):
        tree = read_json(file)
        if not isinstance(tree, dict) or not isinstance(tree.get("labels"), dict):
            return None  # another program's file of that name
        channels = tree.get("channel_names") or tree.get("modality")
        organs = dict(sorted(map(_organ, tree["labels"].items()), key=lambda organ: terms_of(organ[1])))
        named = {name: value for name, value in organs.items() if value and name.casefold() not in _NO_ORGANS}
        return Dataset(named, sum(map(str.isdecimal, channels)) if isinstance(channels, dict) else 0)


def _organ(entry: tuple[str, Any]) -> tuple[str, int | str]:
    """The Decathlon writes {"1": "liver"}, and nnU-Net {"liver": 1}, or {"liver": [1, 2]} for a region."""
    key, value = entry
    name, value = (value, key) if key.strip().isdecimal() and isinstance(value, str) else (key, value)
    values = [int(part) for part in (value if isinstance(value, list) else [value])]
    return name.strip(), values[0] if len(values) == 1 else ",".join(map(str, values))
