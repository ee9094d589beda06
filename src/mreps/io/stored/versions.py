"""The name and version that each of the project's own formats carries."""

from dataclasses import dataclass
from typing import Any

from mreps import __version__
from mreps.base.errors import InputError


@dataclass(frozen=True)
class Format:
    name: str
    version: int

    def header(self) -> dict[str, Any]:
        return {"format": self.name, "version": self.version, "written_by": f"mreps {__version__}"}

    def check(self, source: object, header: Any) -> None:
        """Raise InputError unless the header is of this format and no newer."""
        if not isinstance(header, dict) or header.get("format") != self.name:
            raise InputError(f"{source} is not an {self.name} file. Choose one that mreps wrote.")
        if header["version"] > self.version:
            raise InputError(
                f"{source} is from a newer mreps (format version {header['version']}; "
                f"mreps {__version__} reads up to {self.version}). Update mreps."
            )
