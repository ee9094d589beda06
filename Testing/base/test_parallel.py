import os
import socket
import subprocess
import sys
import threading
from functools import partial
from itertools import count, islice

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import jobs
from threadpoolctl import threadpool_info, threadpool_limits

from mreps.base import cluster, worker
from mreps.base.errors import Cancelled, InputError
from mreps.base.executor import WorkerLost, outcomes
from mreps.base.parallel import running


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("processes", [1, 2])
def test_results_come_in_order_and_a_bad_item_costs_only_itself(processes):
    with running(processes) as (executor, _):
        found = list(outcomes(executor, jobs.square, [*range(20), -1, 5]))
    assert found[:20] == [n**2 for n in range(20)]
    assert (type(found[20]), str(found[20]), found[21]) == (InputError, "-1 is negative.", 25)


def test_a_fault_in_the_code_is_not_taken_for_bad_input():
    with running(2) as (executor, _), pytest.raises(TypeError):
        list(outcomes(executor, jobs.square, [1, "two"]))


def test_items_are_drawn_only_a_little_ahead():
    numbers = count()
    with running(2) as (executor, _):
        assert list(islice(executor.map(jobs.square, numbers), 3)) == [0, 1, 4]
    assert next(numbers) < 15


def test_one_item_starts_no_process_and_several_share_the_same_ones():
    with running(2, cases=1) as (executor, _):
        assert list(executor.map(jobs.process_id, [0])) == [os.getpid()]
        used = {pid for _ in range(3) for pid in executor.map(jobs.process_id, range(8))}
    assert os.getpid() not in used
    assert len(used) <= 2
    assert not any(map(is_alive, used))


def test_workers_use_one_thread_each(monkeypatch):
    names = ["OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"]
    for name in names:
        monkeypatch.setenv(name, "8")
    with running(2, cases=2, preload=["json"]) as (executor, _):
        assert list(executor.map(os.getenv, names)) == ["1", "1"]


@given(st.lists(st.binary(max_size=40).map(lambda data: (data, b"\0mreps\0"))), st.integers(1, 60))
def test_messages_are_found_among_a_launchers_words_however_the_pipe_cuts_them(sent, step):
    inbox, stream = worker.Inbox(), b"".join(b"warning\r\n" + worker.framed(*message) for message in sent)
    pieces = [stream[start : start + step] for start in range(0, len(stream), step)]
    assert [message for piece in pieces for message in inbox.messages(piece)] == sent


def test_the_item_of_a_killed_worker_is_run_again(tmp_path):
    with running(2) as (executor, _):
        assert list(executor.map(partial(jobs.die_once, tmp_path / "died"), range(9))) == list(range(9))
    assert (tmp_path / "died").exists()


def test_an_item_that_kills_every_worker_costs_only_itself():
    with running(2) as (executor, _):
        found = list(outcomes(executor, partial(jobs.die_at, 1), range(4)))
    assert isinstance(found.pop(1), WorkerLost)
    assert found == [0, 2, 3]


def test_cancelling_ends_workers_in_mid_job(tmp_path):
    def progress(fraction, message):
        if len(list(tmp_path.iterdir())) == 2:
            raise Cancelled

    with pytest.raises(Cancelled), running(2, progress=progress) as (executor, _):
        list(executor.map(partial(jobs.hang, tmp_path), range(6)))
    assert [is_alive(int(path.name)) for path in tmp_path.iterdir()] == [False, False]


def test_a_script_needs_no_main_guard_and_its_workers_end_when_it_is_killed(tmp_path):
    script, marks = tmp_path / "script.py", tmp_path / "marks"
    marks.mkdir()
    script.write_text(
        f"import functools, pathlib, sys; sys.path[:] = {sys.path!r}\n"
        "from support.jobs import hang\nfrom mreps.base.parallel import running\n"
        "with running(2) as (executor, _):\n"
        "    list(executor.map(functools.partial(hang, pathlib.Path(sys.argv[1])), range(2)))\n"
    )
    with subprocess.Popen([sys.executable, script, marks]) as parent:
        try:
            jobs.wait_for(lambda: len(list(marks.iterdir())) == 2)
        finally:
            parent.kill()
    jobs.wait_for(lambda: not any(is_alive(int(path.name)) for path in marks.iterdir()))


def test_a_cluster_outlives_a_killed_worker_and_says_when_its_scheduler_dies(tmp_path):
    with (
        jobs.dask_cluster(tmp_path) as (address, (scheduler, *workers)),
        running(scheduler=address) as (executor, _),
    ):
        assert list(executor.map(partial(jobs.die_once, tmp_path / "died"), range(30))) == list(range(30))
        jobs.wait_for(lambda: [worker.poll() for worker in workers].count(None) == 1)
        good, bad = outcomes(executor, jobs.square, [3, -3])
        never = executor.map(partial(jobs.hang, tmp_path), range(30))
        threading.Timer(0.5, scheduler.kill).start()
        with pytest.raises(ConnectionError, match="scheduler has gone"):
            list(never)
    assert (good, str(bad)) == (9, "-3 is negative.")


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            running(scheduler=address).__enter__()


def test_linear_algebra_has_one_thread_during_a_verb_and_the_callers_number_after_it():
    import scipy.linalg  # noqa: F401

    def threads():
        return {one["num_threads"] for one in threadpool_info() if one["prefix"] == "libscipy_openblas"}

    if not threads():
        pytest.skip("NumPy and SciPy bring no OpenBLAS of their own here")
    with threadpool_limits(2):
        with pytest.raises(Cancelled), running(1):
            during = threads()
            raise Cancelled
        assert (during, threads()) == ({1}, {2})
