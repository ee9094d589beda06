import numpy as np
import pytest
import SimpleITK as sitk
from support import jobs

from mreps.base.errors import Cancelled
from mreps.base.executor import SERIAL, outcomes
from mreps.imaging.volume import Volume
from mreps.io.stored.archive import SCRATCH, read_archive
from mreps.workflows import resuming as journal
from mreps.workflows.resuming import fingerprint


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    """Run two rounds of three items; return the items that were worked on, and the answers."""
    monkeypatch.setattr(journal, "WORTH_KEEPING_SECONDS", 0)

    def run(key="key", stop_at=None):
        worked, answers = [], []

        def work(item):
            if item == stop_at:
                raise Cancelled
            worked.append(item)
            return {
                item: (Volume(np.full((2, 3, 4), item, order="F"), np.eye(4)), np.float32(0.1), [None, "é"])
            }

        try:
            with journal.journalled(SERIAL, tmp_path / "out.csv", key) as executor:
                for items in (range(3), range(3, 6)):
                    answers += executor.map(work, items)
        except Cancelled:
            pass
        return worked, answers

    return run


def test_finished_items_come_back_exactly_and_nothing_is_left_afterwards(attempt, tmp_path):
    _, before = attempt(stop_at=4)
    worked, answers = attempt()
    assert worked == [4, 5]
    assert fingerprint(answers[:4]) == fingerprint(before)
    assert type(answers[0][0][1]) is np.float32
    assert list(tmp_path.iterdir()) == []


def test_answers_to_other_inputs_are_not_used(attempt):
    attempt(stop_at=4)
    assert attempt("other")[0] == list(range(6))


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_half_written_answer_is_made_again(attempt, tmp_path, kept):
    attempt(stop_at=4)
    (path,) = (file for file in tmp_path.glob(".*/*") if 1 in read_archive(file, tuple, SCRATCH)[0])
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert attempt()[0] == [1, 4, 5]


def test_a_case_that_failed_only_once_does_not_shift_the_others_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "WORTH_KEEPING_SECONDS", 0)

    def squares(executor, unlucky):
        loaded = outcomes(executor, lambda n: jobs.square(-1 if n == unlucky else n), range(4))
        return list(executor.map(str, [square for square in loaded if isinstance(square, int)]))

    with pytest.raises(Cancelled), journal.journalled(SERIAL, tmp_path / "out", "key") as executor:
        assert squares(executor, 1) == ["0", "4", "9"]
        raise Cancelled
    with journal.journalled(SERIAL, tmp_path / "out", "key") as executor:
        assert squares(executor, None) == ["0", "1", "4", "9"]


META = "ObjectType = Image\nNDims = 3\nDimSize = 2 2 2\nElementType = MET_UCHAR\nElementDataFile = "
NRRD = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\n"


@pytest.mark.parametrize(
    ("name", "header", "data"),
    [
        ("ct.mhd", META + "ct.raw", ["ct.raw"]),
        ("ct.mhd", META + "../voxels", ["../voxels"]),
        ("ct.mha", META + "local.raw", ["local.raw"]),
        ("ct.mhd", META + "LIST\nz0\nz1", ["z0", "z1"]),
        ("ct.mhd", META + "z%d 0 1 1", ["z0", "z1"]),
        ("ct.nhdr", NRRD + "data file: .hidden/voxels.bin", [".hidden/voxels.bin"]),
        ("ct.nrrd", NRRD + "datafile: z%d 0 1 1", ["z0", "z1"]),
    ],
)
def test_a_fingerprint_follows_a_headers_voxels_wherever_they_lie(tmp_path, name, header, data):
    def saved(folder, last):
        path = tmp_path / folder / "case" / name
        (path.parent / ".hidden").mkdir(parents=True)
        path.write_text(header + "\n")
        for file, voxels in zip(data, np.split(np.uint8([*range(7), last]), len(data)), strict=True):
            (path.parent / file).write_bytes(voxels.tobytes())
        assert sitk.ReadImage(path)[1, 1, 1] == last
        return path

    paths = saved("a", 7), saved("b", 7), saved("c", 8)
    for first, same, other in map(fingerprint, paths), (fingerprint(path.parent) for path in paths):
        assert first == same != other


def test_a_fingerprint_follows_the_nesting():
    assert fingerprint([[1], 2]) != fingerprint([[1, 2]])
