import json
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from mreps.base.errors import InputError
from mreps.imaging.volume import Volume
from mreps.io.stored.archive import SCRATCH, Format, read_archive, write_archive
from mreps.io.stored.codec import PASSING, Vocabulary, Word, decode, encode


@dataclass(frozen=True)
class Ball:
    centre: object
    radius_mm: float = 1.0


WORDS = Vocabulary(Word.of("ball", Ball, "centre", radius="radius_mm"))
BALL = {"$": "ball", "centre": None, "radius": 2}
numbers = st.sampled_from([np.dtype(kind) for kind in ("f4", "f8", "i2", "u8", "?")])
keys = st.none() | st.integers() | st.sampled_from(["$", "items", "前"]) | st.tuples(st.booleans())
values = st.recursive(
    keys
    | st.floats()
    | numbers.flatmap(arrays.from_dtype)
    | arrays.arrays(numbers, (2, 1, 3)).map(np.transpose),
    lambda part: st.lists(part) | st.tuples(part, part) | st.dictionaries(keys, part),
    max_leaves=8,
)


def there_and_back(value, vocabulary):
    kept = []
    tree = json.loads(
        json.dumps(encode(value, vocabulary, lambda array: kept.append(array) or len(kept) - 1))
    )
    return tree, decode(tree, vocabulary, kept.__getitem__)


@given(values)
def test_a_passing_value_comes_back_with_its_very_types(value):
    assert repr(there_and_back(value, PASSING)[1]) == repr(value)


def test_a_scratch_file_holds_any_value_of_the_project_with_its_axis_order(tmp_path):
    volume = Volume(np.arange(24, dtype=np.int16).reshape(4, 3, 2).T, np.diag([1, 2, 3, 1]))
    write_archive(tmp_path / "a", volume, SCRATCH)
    back = read_archive(tmp_path / "a", Volume, SCRATCH)
    assert np.array_equal(back.array, volume.array) and back.array.flags.f_contiguous
    with pytest.raises(InputError, match="holds no dict"):
        read_archive(tmp_path / "a", dict, SCRATCH)


def test_a_vocabulary_writes_its_own_names_and_plain_numbers(tmp_path):
    form = Format("mreps balls", 1, WORDS)
    write_archive(tmp_path / "a", {"a": [Ball(np.zeros(3), np.float32(2))]}, form)
    centre = {"$": "array", "file": "arrays/1.npy"}
    with zipfile.ZipFile(tmp_path / "a") as archive:
        assert json.loads(archive.read("record.json")) == {
            "$": "dict",
            "items": [["a", [BALL | {"centre": centre}]]],
        }
    (ball,) = read_archive(tmp_path / "a", dict, form)["a"]
    assert (ball.centre.tolist(), ball.radius_mm) == ([0, 0, 0], 2)


@pytest.mark.parametrize(
    ("tree", "vocabulary", "cause"),
    [
        ({"$": "ball", "centre": None}, WORDS, "differs in radius"),
        (BALL | {"colour": 1}, WORDS, "differs in colour"),
        ({"$": "mreps.imaging.volume:Volume"}, WORDS, "unknown"),
        ({"$": "pstats:FunctionProfile"}, PASSING, "unknown"),
        ({"$": "mreps.base.processes:Processes", "jobs": 1}, PASSING, "unknown"),
        ({"$": "mreps.__main__:main"}, PASSING, "unknown"),
    ],
)
def test_only_the_vocabularys_classes_are_built_and_no_field_is_reset(tree, vocabulary, cause):
    with pytest.raises(ValueError, match=cause):
        decode(tree, vocabulary, np.load)


def test_a_vocabulary_must_suit_its_classes():
    with pytest.raises(TypeError, match="radius_mm"):
        Word.of("ball", Ball, "centre")
    with pytest.raises(TypeError, match="tag of its own"):
        Vocabulary(Word.of("array", Ball, "centre", "radius_mm"))
    with pytest.raises(TypeError, match="no word for a Volume"):
        there_and_back(Volume(np.zeros((1, 1, 1)), np.eye(4)), WORDS)
