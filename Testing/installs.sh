#!/usr/bin/env bash
# Build a wheel of the last commit, install it outside the checkout, run `mreps demo`, and segment with its prior.
set -euo pipefail
python=$(realpath --no-symlinks "$1")
root=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
pip=("$python" -m pip --quiet --disable-pip-version-check)

"${pip[@]}" wheel --no-deps --wheel-dir dist "git+file://$root"
"$python" -m venv --without-pip installed
"${pip[@]}" --python installed/bin/python install dist/mreps-*.whl
installed/bin/mreps demo --out demo
test -s demo/demo.png
installed/bin/mreps segment demo/new/images --prior demo/pelvis.mprior --out again
