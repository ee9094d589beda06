"""Measure the tables of docs/figures.md and of the README, and write each there as soon as it is complete.

What has been measured with this source of mreps is kept in build/figures, so the same command resumes.
"""

import argparse
import platform
import sys
import time
import traceback
from datetime import date
from pathlib import Path

from benchmarks.figures.jobs import Scorer, side_by_side
from benchmarks.figures.pages import sources, with_table
from benchmarks.figures.tables import TABLES
from benchmarks.sets import ROOT, SHARED, kept
from mreps import __version__
from mreps.base.processes import usable_cores
from mreps.base.words import counted

PAGES = ROOT / "docs" / "figures.md", ROOT / "README.md"


def write(name, table):
    for page in PAGES:
        text = with_table(page.read_text(encoding="utf-8"), name, kept().name, table)
        page.write_text(with_table(text, "run", kept().name, about_the_run(text)), encoding="utf-8")


def about_the_run(text):
    said = (
        f"Measured on {date.today()} with mreps {__version__} (source `{kept().name}`) and Python "
        f"{platform.python_version()}, on {counted(usable_cores(), 'core')} of {processor()}."
    )
    older = [f"`{name}`" for name, source in sources(text).items() if source != kept().name and name != "run"]
    return said + (f"\nThese tables are not from that source: {', '.join(older)}." if older else "")


def processor():
    try:
        with Path("/proc/cpuinfo").open() as lines:
            return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    except (OSError, StopIteration):
        return platform.machine()


def main(names, smoke, dry_run):
    tables = {name: TABLES[name](Scorer(smoke)) for name in names or TABLES}
    by_table = [sorted(jobs, key=lambda job: -job.seconds) for jobs, _ in tables.values()]
    jobs = [job for job in dict.fromkeys(sum(by_table, [])) if not job.file.exists()]
    if dry_run:
        for name, (own, _) in tables.items():
            new, jobs = [job for job in jobs if job in own], [job for job in jobs if job not in own]
            seconds = sum(job.seconds / (1 if job.alone else usable_cores()) for job in new)
            print(f"{name}: {len(new)} jobs more, in about {seconds / 60:.1f} minutes")
        return

    def write_complete():
        for name, (own, text) in list(tables.items()):
            if all(job.file.exists() for job in own):
                del tables[name]
                try:
                    print(f"\n{name}\n\n{text()}\n", flush=True)
                    if not smoke:
                        write(name, text())
                except Exception:  # the other jobs are worth going on with
                    traceback.print_exc()
                    unwritten.append(name)

    began, unwritten = time.perf_counter(), []
    write_complete()
    for job, fault in side_by_side(jobs, usable_cores()):
        outcome = f"failed. {fault}" if fault else "done"
        print(f"{time.perf_counter() - began:5.0f} s  {job.name}: {outcome}", flush=True)
        write_complete()
    if unwritten or tables:
        sys.exit(f"Not written: {', '.join([*unwritten, *tables])}")


parser = argparse.ArgumentParser(prog="python -m benchmarks.figures", description=__doc__)
parser.add_argument("names", nargs="*", metavar="TABLE", help=f"by default all: {', '.join(TABLES)}")
parser.add_argument("--smoke", action="store_true", help="test one case of each set, and write no page")
parser.add_argument("--dry-run", action="store_true", help="say how long each table would still take")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(TABLES):
    parser.error(f"there is no table {', '.join(unknown)}; choose among {', '.join(TABLES)}")
if not SHARED.is_dir():
    parser.error(f"the scans and the scorer are not in {SHARED}")
main(**vars(arguments))
