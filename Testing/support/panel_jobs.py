"""Jobs for the panel tests to run in the worker. The host's PythonSlicer can import this file."""

import os
import time

from mreps.base.errors import InputError
from mreps.base.progress import Progress
from mreps.imaging.volume import Volume


def doubled(progress: Progress, volume: Volume, words: dict[str, tuple[str, ...]]) -> tuple[Volume, str]:
    print("Libraries may print.")
    progress(0.5, "Halfway")
    return volume.with_array(2 * volume.array), words["a"][0]


def pid(progress: Progress) -> int:
    return os.getpid()


def endless(progress: Progress, listening: bool) -> None:
    progress(0.1, "Going")
    while True:
        time.sleep(0.02)
        if listening:
            progress(0.1, "Going")


def ending(progress: Progress, how: str) -> None:
    if how == "refusal":
        raise InputError("That will not do.")
    if how == "crash":
        os._exit(9)
    raise KeyError(how)


def train_briefly(progress: Progress) -> None:
    """From now on, this worker trains its networks for a moment only, and starts no processes."""
    from mreps.appearance.learned import training
    from mreps.base import parallel
    from mreps.training import networks

    training.COPIES, networks.LOCALISER_STEPS, networks.STEPS = 2, 500, 250
    parallel.usable_cores = lambda: 1
