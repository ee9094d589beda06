"""The programs that measure, and running them side by side. What one prints is kept, so a run can resume."""

import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import takewhile

from benchmarks.sets import ROOT, SHARED, Study, kept, view
from mreps.base.executor import ONE_THREAD
from mreps.workflows.resuming import digest


@dataclass(frozen=True)
class Job:
    name: str
    words: tuple[object, ...]  # for Python
    seconds: float = field(compare=False)  # roughly, with the training if it is the first to need a prior
    mreps: tuple[object, ...] = ("-m", "mreps")
    priors: frozenset[Study] = frozenset()  # the studies whose priors it may train
    alone: bool = False  # it measures wall times, on every core

    @property
    def file(self):
        return kept() / f"{self.name}-{digest(list(map(str, (*self.words, *self.mreps))))[:6]}.json"

    @property
    def printed(self):
        return json.loads(self.file.read_text())["printed"]

    @property
    def scores(self):
        return json.loads(self.printed.splitlines()[-1])

    def run(self):
        """Return what went wrong, or nothing."""
        command = shlex.join(map(str, (sys.executable, *self.mreps)))
        settings = os.environ | {"MREPS": command} | ({} if self.alone else ONE_THREAD)
        words, began = list(map(str, self.words)), time.perf_counter()
        done = subprocess.run(
            [sys.executable, *words], capture_output=True, text=True, cwd=ROOT, env=settings
        )
        if done.returncode:
            return f"Exit code {done.returncode}. {done.stderr[-2000:]}"
        took, draft = time.perf_counter() - began, self.file.with_suffix(".draft")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(
            json.dumps({"words": words, "seconds": took, "printed": done.stdout, "notes": done.stderr})
        )
        draft.replace(self.file)
        return None


@dataclass(frozen=True)
class Scorer:
    """Makes the jobs of ../shared/tools/score.py. `smoke` tests one case of one fold."""

    smoke: bool

    def segment(self, study, seconds, *options):
        folds = study.folds[: 1 if self.smoke else None]
        words = "segment", study.root, "--organ", *study.organs, *(("--folds", *folds) if folds else ())
        name = study.name + "-contours" * ("--contours" in options)
        return self._job(name, study, seconds, (*words, "--train", study.train, *self._test(), *options))

    def one_organ(self, verb, study, organ, cases, seconds, *options):
        """Score one organ of a study's prior, on the first cases of its first fold."""
        split = view(study.root, *study.split, kept() / "views" / study.name)
        words = verb, split, "--organ", organ, *self._test(cases), *options
        return self._job(f"{study.name}-{organ}-{verb}", study, seconds, words, "--only", organ)

    def fit(self, folder, organ, cases, seconds, *options):
        words = "fit", SHARED / "data" / folder, "--organ", organ, "--test", 2 if self.smoke else cases
        words = SHARED / "tools/score.py", *words, "--", "--jobs", 1, *options
        return Job(f"{folder}-{organ}-fit", words, seconds)

    def _test(self, cases=None):
        return ("--test", 1) if self.smoke else ("--test", cases) if cases else ()

    def _job(self, name, study, seconds, words, *only):
        learned = (f"{organ}={value}" for organ, value in study.values.items())
        mreps = "-m", "benchmarks.priors", study.store, "--learn", *learned, *only, "--"
        return Job(name, (SHARED / "tools/score.py", *words), seconds, mreps, frozenset([study]))


def side_by_side(jobs, lanes):
    """Run the jobs, as nearly in their order as keeps the lanes busy; yield each with what went wrong."""
    waiting, running = list(jobs), {}
    with ThreadPoolExecutor(lanes) as pool:
        while waiting or running:
            while len(running) < lanes and (job := _next(waiting, running.values())):
                waiting.remove(job)
                running[pool.submit(job.run)] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def _next(waiting, running):
    """No two jobs may train the same prior, and none overtakes or joins one that must run alone."""
    if not running:
        return next(iter(waiting), None)
    if any(job.alone for job in running):
        return None
    open_to_all = takewhile(lambda job: not job.alone, waiting)
    return next((job for job in open_to_all if not any(job.priors & one.priors for one in running)), None)
