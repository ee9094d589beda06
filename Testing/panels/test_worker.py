"""The worker process: values, progress, errors, cancelling and crashes."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from support import panel_jobs as jobs
from support.panels import errors

from mreps.base.errors import Cancelled, InputError
from mreps.imaging.volume import Volume


@pytest.fixture
def runner(user):
    from mreps_slicer.worker.tasks import Runner

    made = Runner([])
    yield made
    made.close()


def start(runner, job, *args):
    return runner.submit(runner.call(job, *args), "Working")


def alive(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().split()[2] != "Z"


def test_values_and_progress_make_the_round_trip(runner):
    heard, volume = [], Volume(np.arange(24, dtype=np.int16).reshape(4, 3, 2).T, np.diag([1, 2, 3, 1]))
    runner.progressed = lambda: heard.append((runner.shown.fraction, runner.shown.message))
    back, word = start(runner, jobs.doubled, volume, {"a": ("前列腺",)}).wait()
    assert (back.array == 2 * volume.array).all() and (back.index_to_world == volume.index_to_world).all()
    assert (word, heard[-1]) == ("前列腺", (0.5, "Halfway"))


def test_the_worker_stays_warm_through_a_refusal_a_fault_and_a_cancel(user, runner):
    first = start(runner, jobs.pid).wait()
    with pytest.raises(InputError, match="That will not do."):
        start(runner, jobs.ending, "refusal").wait()
    with pytest.raises(KeyError, match="fault"):
        start(runner, jobs.ending, "fault").wait()
    assert "KeyError" in errors.take()[0]
    long, queued = start(runner, jobs.endless, True), start(runner, jobs.pid)
    user.wait_until(lambda: long.message == "Going")
    runner.cancel()
    assert [type(task.error) for task in (long, queued)] == [Cancelled] * 2
    assert start(runner, jobs.pid).wait() == first


def test_a_job_that_does_not_hear_cancel_is_killed(user, runner):
    first, deaf = start(runner, jobs.pid).wait(), start(runner, jobs.endless, False)
    user.wait_until(lambda: deaf.message == "Going")
    runner.cancel()
    assert start(runner, jobs.pid).wait() != first
    assert not alive(first)


def test_a_crash_is_a_plain_sentence_and_the_next_task_runs(runner):
    crash, later = start(runner, jobs.ending, "crash"), start(runner, jobs.pid)
    with pytest.raises(InputError, match="worker process stopped"):
        crash.wait()
    assert alive(later.wait())


def test_a_worker_that_dies_while_idle_is_replaced(user, runner):
    first = start(runner, jobs.pid).wait()
    os.kill(first, signal.SIGKILL)
    user.wait_until(lambda: runner.process.pid is None)
    assert start(runner, jobs.pid).wait() != first


def test_closing_leaves_no_process_and_no_file(user, runner):
    pid, deaf = start(runner, jobs.pid).wait(), start(runner, jobs.endless, False)
    user.wait_until(lambda: deaf.message == "Going")
    runner.close()
    user.wait_until(lambda: not alive(pid))
    assert not runner.folder.exists()


def test_a_missing_interpreter_is_a_plain_sentence(runner, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="could not be started"):
        start(runner, jobs.pid).wait()
