"""What `segment` and `edit` return for a case."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mreps.imaging.volume import Grid, Volume
from mreps.io.images.files import to_sitk
from mreps.segmentation.result import OrganResult, Result
from mreps.workflows.inputs.organs import known_name


@dataclass(frozen=True, eq=False)
class Segmentation:
    name: str
    result: Result
    grid: Grid  # the image's
    image_digest: str
    labels: dict[str, int]  # each organ's value in the label maps
    folder: Path | None = None  # where it was written
    resumed: bool = False  # it was found finished in `folder`

    @property
    def organs(self) -> dict[str, OrganResult]:
        return self.result.organs

    @cached_property
    def masks(self) -> dict[str, Volume]:
        return self.result.masks(self.grid)

    def mask(self, organ: str) -> Any:
        """Return the organ as a SimpleITK image of 0 and 1, on the image's grid."""
        return to_sitk(self.masks[known_name(organ, self.organs, "result")])

    def notes(self) -> Iterator[str]:
        yield from self.result.notes
        for name, organ in self.organs.items():
            yield from (f"{name}: {note}" for note in organ.notes)
