import numpy as np
import pytest
from support import jobs

from mreps.base.errors import Cancelled
from mreps.base.executor import SERIAL, outcomes
from mreps.imaging.volume import Volume
from mreps.workflows.resuming import journal
from mreps.workflows.resuming.fingerprints import fingerprint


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
    (path,) = tmp_path.rglob("*-0-1.zip")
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


def test_a_fingerprint_follows_contents_and_not_places_or_dates(tmp_path):
    def header(folder, voxels):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "ct.mhd").write_text("ElementDataFile = ct.raw")
        (tmp_path / folder / "ct.raw").write_bytes(voxels)
        return tmp_path / folder / "ct.mhd"

    assert (
        fingerprint(header("a", b"12")) == fingerprint(header("b", b"12")) != fingerprint(header("c", b"13"))
    )
    assert fingerprint([[1], 2]) != fingerprint([[1, 2]])
