"""Files that each run of a course writes anew. A ledger of checksums tells them from the user's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mreps.base.errors import InputError
from mreps.io.files import Note, read_json, reading, write_json
from mreps.io.stored.archive import SCRATCH, read_archive, write_archive
from mreps.io.stored.drafts import checksum, drafting, files_in, in_the_way, publish


@contextmanager
def renewing(folder: Path, ledger: str, note: Note) -> Iterator[Path]:
    """Give a folder to write in. Its files replace all that the ledger lists; changed ones are kept."""
    with drafting(folder) as draft:
        yield draft
        write_json(draft / ledger, {name: checksum(draft / name) for name in files_in(draft)})
        earlier = {**_listed(folder / ledger), ledger: checksum(folder / ledger)}
        kept = in_the_way(draft, earlier)
        publish(draft, kept, earlier, last=ledger)
    for name, other in kept.items():
        note(f"{folder / name} held something else, which has been kept as {other}.")


def is_whole(folder: Path, ledger: str) -> bool:
    """Whether every file that the ledger lists is still there."""
    names = _listed(folder / ledger)
    return bool(names) and all((folder / name).is_file() for name in names)


def remember(path: Path, key: str, value: object) -> None:
    write_archive(path, (key, value), SCRATCH)


def recalled[T](path: Path, key: str, kind: type[T]) -> T | None:
    """Return what was remembered under this fingerprint, if anything."""
    with suppress(InputError):
        stored, value = read_archive(path, tuple, SCRATCH)
        if stored == key and isinstance(value, kind):
            return value
    return None


def _listed(path: Path) -> dict[str, str]:
    with suppress(InputError), reading(path, "ledger"):
        return {
            name: str(total) for name, total in read_json(path).items() if Path(name).name == name != ".."
        }
    return {}
