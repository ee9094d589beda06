"""An organ as users name it. It stands apart from the prior, so that naming one loads no engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Organ:
    name: str
    value: int | str | None = None  # its label value or its segment's or ROI's name; "1,2" unites several
