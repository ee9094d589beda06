"""Functions for worker processes to import, and a Dask cluster on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from mreps.base.errors import InputError


def square(number):
    print("noise on standard output")
    if number < 0:
        raise InputError(f"{number} is negative.")
    return number**2


def process_id(_):
    return os.getpid()


def die_at(fatal, number):
    if number == fatal:
        os._exit(1)
    return number


def die_once(marker, number):
    if number == 3 and not marker.exists():
        marker.touch()
        os._exit(1)
    return number


def hang(folder, _):
    (folder / str(os.getpid())).touch()
    time.sleep(600)


def hold(folder):
    """Take a folder's lock, begin to replace its files a and b, and hang between the two."""
    from mreps.io.stored import drafts

    folder, move = Path(folder), drafts._move
    drafts._move = lambda *given: hang(folder.parent, None) if given[2] == "b" else move(*given)
    with drafts.adding_to(folder, print) as draft:
        for name in "ab":
            (draft / name).write_text("new")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


@contextmanager
def dask_cluster(folder):
    """Give the address of a real scheduler, and its own and its two workers' processes."""
    import pytest

    distributed = pytest.importorskip("distributed")  # it does not start under Wine
    listing = folder / "scheduler.json"
    common = ["--scheduler-file", listing, "--host", "127.0.0.1", "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *common], env=environment, stderr=subprocess.DEVNULL
        )
        for words in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with distributed.Client(scheduler_file=str(listing), set_as_default=False, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(listing.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
