"""Numbers and lists in messages."""

from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def listed(names: Iterable[object], most: int = 40) -> str:
    """Return the names for a message."""
    texts = [str(name) for name in names]
    return (", ".join(texts[:most]) or "none") + (f" and {len(texts) - most} more" if texts[most:] else "")
