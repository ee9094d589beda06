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
print(json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))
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
        verdict = target + (": **missed**" if self.missed else "")
        return f"| {self.work} | {self.through} | {f'{self.value:.3g} {self.unit}'.strip()} | {verdict} |"


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float  # the peak of its largest process


def python(*words, program=sys.executable, **options):
    """Return what a Python program prints; stop with its message if it fails."""
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def command(*words, repeats=1, **options):
    """Run `mreps`, process start included; return the median run."""
    watched = "-c", _WATCHER, sys.executable, "-m", "mreps", *words
    runs = sorted(json.loads(python(*watched, **options)) for _ in range(repeats))
    seconds, peak = runs[repeats // 2]
    return Run(seconds, peak * _RSS_UNIT / 1e9)


def timed(function, *args, **keywords):
    start = time.perf_counter()
    function(*args, **keywords)
    return time.perf_counter() - start


def warm(function, *args, **keywords):
    """Return the median time of five calls, after one that loads the libraries."""
    return statistics.median([timed(function, *args, **keywords) for _ in range(6)][1:])
