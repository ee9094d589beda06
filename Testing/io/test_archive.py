import json
import zipfile
from dataclasses import dataclass, field
from io import BytesIO
from typing import Literal

import numpy as np
import pytest
from support.stored import to_tree

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.volume import Volume
from mreps.io import limits
from mreps.io.stored.archive import Format, opened, read_archive, write_archive
from mreps.io.stored.codec import Vocabulary, Word
from mreps.io.stored.vocabulary import GEOMETRY


@dataclass(frozen=True)
class Record:
    volumes: dict[str, tuple[Volume, ...]]
    kind: Literal["slab", "tube"]
    value: int | str | None
    ends: tuple[float, float]
    weights: Array | None = None
    notes: dict[str, bool] = field(default_factory=dict)


WORDS = Vocabulary(
    *GEOMETRY, Word.of("record", Record, "volumes", "kind", "value", "ends", "weights", "notes")
)
FORM = Format("mreps test", 2, WORDS)


def record():
    array = np.asfortranarray(np.arange(24, dtype=np.int16).reshape(2, 3, 4))
    volumes = {"../x": (Volume(array, np.eye(4)), Volume(array > 5, np.eye(4)))}
    return Record(volumes, "tube", "7", (np.float32(1.5), np.inf), np.ones(3, np.float32), {"a": np.True_})


def rewritten(path, **members):
    with zipfile.ZipFile(path) as old:
        kept = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w") as new:
        for name, data in (kept | members).items():
            new.writestr(name, data)
    return path


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "a.zip", record(), FORM)
    return tmp_path / "a.zip"


def test_a_record_comes_back_with_its_values_and_types(path):
    back = read_archive(path, Record, FORM)
    assert to_tree(back) == to_tree(record())
    assert [volume.array.dtype for volume in back.volumes["../x"]] == [np.int16, bool]
    assert back.weights.dtype == np.float32 and back.ends == (1.5, np.inf)


def test_equal_records_give_equal_bytes(path, tmp_path):
    write_archive(tmp_path / "b.zip", read_archive(path, Record, FORM), FORM)
    assert path.read_bytes() == (tmp_path / "b.zip").read_bytes()


def test_each_step_from_the_version_of_the_file_runs_in_turn(path):
    steps = tuple(lambda tree, load, step=step: tree | {"value": tree["value"] + step} for step in "abc")
    assert read_archive(path, Record, Format(FORM.name, 4, WORDS, steps)).value == "7bc"


@pytest.mark.parametrize("change", [{"later": 1}, {"$": "volume"}, {"volumes": {"$": "unheard of"}}])
def test_a_tree_of_another_form_is_refused(path, change):
    with opened(path, FORM) as contents:
        tree = contents.tree | change
    with pytest.raises(InputError, match="damaged"):
        read_archive(rewritten(path, **{"record.json": json.dumps(tree)}), Record, FORM)


def test_an_archive_opens_as_its_tree_and_unpacks_only_the_arrays_asked_for(path):
    with opened(rewritten(path, **{"arrays/1.npy": b"torn"}), Format(FORM.name, 3)) as contents:
        assert (contents.version, contents.tree["kind"]) == (2, "tube")
        assert contents.load(contents.tree["weights"]["file"]).tolist() == [1, 1, 1]


def test_a_newer_version_says_to_update(path):
    with pytest.raises(InputError, match="newer mreps.*Update"):
        read_archive(path, Record, Format(FORM.name, 1))


def test_another_format_is_named(path):
    with pytest.raises(InputError, match="not an mreps prior"):
        read_archive(path, Record, Format("mreps prior", 2))


def test_pickled_arrays_are_not_loaded(path):
    data = BytesIO()
    np.save(data, np.array([{}], object))
    with pytest.raises(InputError, match="damaged"):
        read_archive(rewritten(path, **{"arrays/1.npy": data.getvalue()}), Record, FORM)


def test_a_record_that_lacks_a_field_is_damaged(path):
    with pytest.raises(InputError, match="record differs in ends, kind"):
        read_archive(
            rewritten(path, **{"record.json": json.dumps({"$": "record", "volumes": {}})}), Record, FORM
        )


def test_what_could_not_be_read_again_is_not_written(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        write_archive(path, record(), Format("other", 1, WORDS))
    assert path.read_bytes() == before
