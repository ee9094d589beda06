"""The exceptions that callers are meant to catch."""


class InputError(ValueError):
    """A fault in the user's data. The message gives the cause and the remedy in a line or two."""


class Occupied(InputError):
    """Writing would lose something that these inputs cannot make again. `overwrite` allows it."""

    def __str__(self) -> str:
        return f"{self.args[0]} Choose another --out, or pass --overwrite."


class CaseFailed(InputError):
    """A case was refused or left out, and the work cannot go on. The message begins with its name."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""
