import json
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mreps.base.errors import InputError
from mreps.io.files import atomic, json_text, write_text
from mreps.io.names import case_name, kind_of, safe_name

awkward = st.sampled_from(
    ["", ".", "..", "../x", "..\\x", "/etc", "C:x", "NUL", "com1.txt", "a.", "前" * 200]
)


@settings(max_examples=100)
@given(st.text() | awkward)
def test_a_safe_name_is_one_plain_component_everywhere(text):
    name = safe_name(text)
    assert PurePosixPath(name).parts == PureWindowsPath(name).parts == (name,)
    assert name[0] != "." and name[-1] not in ". " and len(name.encode()) <= 120
    assert name.split(".")[0].upper() not in ("NUL", "COM1")


def test_different_texts_keep_different_names():
    texts = ["a/b", "a_b", "a%2Fb", "a\\b", "", "%", "x" * 300, "x" * 301]
    assert len(set(map(safe_name, texts))) == len(texts)


@pytest.mark.parametrize("text", ["bladder", "Fälle 前列腺", "=1+1", "day 1.5", "control"])
def test_an_ordinary_name_is_kept(text):
    assert safe_name(text) == text


@pytest.mark.parametrize(
    ("name", "case", "kind"),
    [
        ("p1.v2.nii.gz", "p1.v2", "image"),
        ("p1.SEG.NRRD", "p1", "image"),
        ("p1.mrk.json", "p1", "markups"),
        ("p1.mrep.json", "p1", "mrep"),
        ("p1.stl", "p1", "surface"),
        ("notes.txt", "notes.txt", None),
    ],
)
def test_names_give_the_case_and_the_kind(name, case, kind):
    assert (case_name(name), kind_of(name)) == (case, kind)


def test_a_failed_write_leaves_the_earlier_file_and_no_other(tmp_path):
    write_text(tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a.txt") as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_place_that_cannot_be_written_is_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        write_text(tmp_path / "file" / "a.txt", "")


@given(
    st.recursive(st.floats(allow_nan=False) | st.text("[]\n1, e"), lambda part: st.lists(part), max_leaves=8)
)
def test_compact_json_reads_back(tree):
    assert json.loads(json_text(tree)) == tree
