"""`mreps` on one core, training each prior only once: what MREPS names while the figures are measured.

    python -m benchmarks.priors STORE [--learn NAME=VALUE...] [--only NAME] -- WORDS...

`--learn` replaces the organs that `train` is asked for, so that one prior serves every figure of a set.
`--only` then keeps `segment` and `check` to one of them.
"""

import argparse
import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

from benchmarks.timing import watched


def trained(store, images, labels, organs):
    """Return the prior of two folders of links, and the record of its training, which may have failed."""
    key = repr([sorted(str(file.resolve()) for file in Path(images).iterdir()), organs])
    prior = store / f"{hashlib.sha256(key.encode()).hexdigest()[:12]}.mprior"
    record = prior.with_suffix(".json")
    if not (record.exists() and prior.exists()):
        store.mkdir(parents=True, exist_ok=True)
        run = watched("train", images, labels, "--organ", *organs, "--out", prior, "--overwrite", "--jobs", 1)
        record.write_text(json.dumps(vars(run)))
    return prior, json.loads(record.read_text())


def main(store, learn, only, words):
    if words[0] == "train":
        prior, run = trained(store, words[1], words[2], learn)
        print(run["errors"], end="", file=sys.stderr)
        shutil.copy(prior, words[words.index("--out") + 1])
        sys.exit(run["code"])
    if only and words[0] in ("segment", "check"):
        words += ["--organ", only]
    if words[0] in ("fit", "segment", "check"):
        words += ["--jobs", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mreps", *words])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", type=Path)
    parser.add_argument("--learn", nargs="+")
    parser.add_argument("--only")
    cut = sys.argv.index("--")
    main(**vars(parser.parse_args(sys.argv[1:cut])), words=sys.argv[cut + 1 :])
