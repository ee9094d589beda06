"""Measuring a call or a command."""

import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a small process stands between.
_WATCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss]))
sys.exit(code)
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Row:
    work: str
    through: str
    value: float
    unit: str = "s"
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self):
        above = self.at_most is not None and self.value > self.at_most
        return above or (self.at_least is not None and self.value < self.at_least)

    def __str__(self):
        bounds = {"at most": self.at_most, "at least": self.at_least}
        target = "".join(f"{words} {bound:.3g}" for words, bound in bounds.items() if bound is not None)
        value = f"{float(f'{self.value:.3g}'):g} {self.unit}".strip()
        value = f"**{value}**" if self.missed else value
        return f"| {self.work} | {self.through} | {value} | {target} |"


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    gigabytes: float  # the peak of its largest process
    code: int
    errors: str


def python(*words, program=sys.executable):
    """Return what a Python program prints; stop with its message if it fails."""
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def watched(*words):
    """Run `mreps`, process start included."""
    program = sys.executable, "-c", _WATCHER, sys.executable, "-m", "mreps"
    done = subprocess.run([*program, *map(str, words)], capture_output=True, text=True)
    seconds, cpu_seconds, peak = json.loads(done.stdout)
    return Run(seconds, cpu_seconds, peak * _RSS_UNIT / 1e9, done.returncode, done.stderr)


def command(*words, repeats=1):
    """Return the median run of `mreps`. A case or an organ may fail, but the command must do the rest."""
    runs = sorted((watched(*words) for _ in range(repeats)), key=lambda run: run.seconds)
    for run in runs:
        if run.code and not run.errors.rstrip().endswith("the rest is done."):
            sys.exit(run.errors)
    return runs[repeats // 2]


def timed(function, *args, **keywords):
    start = time.perf_counter()
    function(*args, **keywords)
    return time.perf_counter() - start


def warm(function, *args, **keywords):
    """Return the median time of three calls, after one that loads the libraries."""
    return statistics.median([timed(function, *args, **keywords) for _ in range(4)][1:])
