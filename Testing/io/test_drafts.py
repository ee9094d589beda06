"""Files arrive all together or not at all, and one writer at a time."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from support import jobs

from mreps.base.errors import Cancelled, InputError
from mreps.io.stored import drafts
from mreps.io.stored.drafts import adding_to, claimed_folder
from mreps.io.stored.result_folders import REPORT, finished_report, replacing
from mreps.workflows.batch import output_folder

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows does this")


def write(folder, **files):
    with replacing(folder, REPORT.header() | {"organs": {}}) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    """A result of a, b and c, whose b the user has changed."""
    write(tmp_path / "out", a="old a", b="old b", c="old c")
    (tmp_path / "out/b").write_text("mine")
    return tmp_path / "out"


def test_a_failure_at_any_move_leaves_the_earlier_files_whole(folder, monkeypatch):
    before, replace = contents(folder), Path.replace
    for failing in count():
        moves = count()

        def faulty(path, target, moves=moves, failing=failing):
            if path.name[0] != "." and next(moves) == failing:
                raise OSError(5, "Input/output error")
            return replace(path, target)

        monkeypatch.setattr(Path, "replace", faulty)
        try:
            write(folder, a="new a", b="new b", d="new d")
            break
        except InputError:
            assert contents(folder) == before
    assert failing == 8 and finished_report(folder)
    assert contents(folder) | {"report.json": ""} == {
        **{"a": "new a", "b": "new b", "d": "new d"},
        **{"kept-1-b": "mine", "report.json": ""},
    }


@on_windows
def test_a_file_that_is_open_elsewhere_is_named_and_nothing_changes(folder):
    before = contents(folder)
    with (folder / "a").open(), pytest.raises(InputError, match=r"out.a cannot be written.*Close it"):
        write(folder, a="new a", b="new b")
    assert contents(folder) == before


def test_a_writer_waits_for_another_and_undoes_the_half_work_of_one_that_was_killed(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "a").write_text("old")
    code = f"import sys; sys.path[:] = {sys.path!r}; import support.jobs; support.jobs.hold(sys.argv[1])"

    def give_up(fraction, message):
        assert message == "Waiting for another command that writes out"
        raise Cancelled

    with subprocess.Popen([sys.executable, "-c", code, folder]) as other:
        try:
            jobs.wait_for(lambda: list(tmp_path.glob("[0-9]*")))
            assert (folder / "a").read_text() == "new"
            with pytest.raises(Cancelled), claimed_folder(folder, give_up):
                pass
        finally:
            other.kill()
    with claimed_folder(folder):
        pass
    assert contents(folder) == {"a": "old"}


def test_many_writers_take_turns(tmp_path, monkeypatch):
    monkeypatch.setattr("mreps.io.stored.locks.POLL_SECONDS", 0.001)

    def add_one(_):
        with claimed_folder(tmp_path / "new"), claimed_folder(tmp_path / "new"):
            (tmp_path / "sum").write_text(str(int((tmp_path / "sum").read_text()) + 1))

    (tmp_path / "sum").write_text("0")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(80)))
    assert (tmp_path / "sum").read_text() == "80"


def test_a_list_of_moves_cannot_reach_outside_its_folder(folder, tmp_path):
    (tmp_path / "mine").touch()
    (folder / drafts._MOVES).parent.mkdir()
    (folder / drafts._MOVES).write_text(json.dumps([["taken", "../mine"]]))
    with pytest.raises(InputError, match="not as mreps wrote it"):
        write(folder)
    assert (tmp_path / "mine").exists()


def test_drafts_are_as_open_to_others_as_their_folder_and_their_paths_hardly_longer(tmp_path):
    (tmp_path / "plain").mkdir()
    with adding_to(tmp_path, print) as draft:
        assert draft.stat().st_mode == (tmp_path / "plain").stat().st_mode
        assert len(str(draft)) <= len(str(tmp_path)) + 8


def test_a_folder_that_cannot_be_written_is_refused_after_a_few_tries(tmp_path, monkeypatch):
    tries = count()

    def refuse(*arguments, **options):
        assert next(tries) < 500
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(os, "open", refuse)
    monkeypatch.delattr(tempfile, "_get_candidate_names")  # on Windows, it would try two billion
    for attempt in output_folder, write:
        with pytest.raises(InputError, match="cannot be written .Permission denied"):
            attempt(tmp_path)
