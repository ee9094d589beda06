#!/usr/bin/env bash
# Install the last commit outside the checkout, run `mreps demo`, and segment with the prior that it saved.
# The wheel gets the newest Python here and the newest libraries; the git URL gets the oldest that we declare.
set -euo pipefail
python=$(realpath --no-symlinks "$1")
root=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
pip=("$python" -m pip --quiet --disable-pip-version-check)

newest=$python
for other in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[23].*/bin/python python3.12 python3.13; do
  if "$other" -c '' 2>/dev/null; then newest=$other; fi
done
mapfile -t oldest < <(sed -nE '/^dependencies/,/^]/s/^ *"(.+)>=(.+)",/\1==\2.*/p' "$root/pyproject.toml")

try() { # NAME PYTHON REQUIREMENT...
  "$2" -m venv --without-pip "$1"
  "${pip[@]}" --python "$1/bin/python" install "${@:3}"
  "$1/bin/mreps" demo --out "$1/demo"
  test -s "$1/demo/demo.png"
  "$1/bin/mreps" segment "$1/demo/new/images" --prior "$1/demo/pelvis.mprior" --out "$1/again"
}

"${pip[@]}" wheel --no-deps --wheel-dir dist "git+file://$root"
try from-wheel "$newest" dist/mreps-*.whl
try from-git "$python" "git+file://$root" "${oldest[@]}"
