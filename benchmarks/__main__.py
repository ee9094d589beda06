"""Time mreps, and print a Markdown table. Run it on an otherwise idle machine."""

import argparse
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import peers, scale, speed
from benchmarks.data import Bench
from mreps import __version__
from mreps.base.processes import usable_cores

GROUPS = {
    group.__name__: group
    for group in (
        *(speed.segment, speed.dicom, speed.edit, speed.check, speed.compare, speed.panels),
        *(speed.start, speed.fit, speed.train, speed.starts, speed.others, speed.demo),
        *(peers.elastix, peers.unet, scale.cases, scale.voxels, scale.organs, scale.phantoms),
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"by default all: {', '.join(GROUPS)}")
parser.add_argument("--smoke", action="store_true", help="use tiny inputs, to check that the benchmarks run")
arguments = parser.parse_args()
if unknown := set(arguments.groups) - set(GROUPS):
    parser.error(f"there is no group {', '.join(unknown)}; choose among {', '.join(GROUPS)}")

print(
    f"mreps {__version__}, Python {platform.python_version()}, {platform.machine()}, {usable_cores()} cores."
)
print("Times are wall times, but where they are of one core. Memory is the largest process's peak.\n")
print("| Work | Through | Measured | Target |\n|---|---|---|---|")
with TemporaryDirectory() as work:
    bench = Bench(Path(work), arguments.smoke)
    for name in arguments.groups or GROUPS:
        for row in GROUPS[name](bench):
            print(row, flush=True)
