#!/usr/bin/env bash
# Windows' own CPython, at Slicer's version and with Slicer's libraries, under Wine. That is not Windows itself.
#   Testing/windows.sh --set-up      needs Debian, pip, and micromamba, mamba or conda in CONDA
#   Testing/windows.sh ARGUMENT...   runs that python.exe in the checkout
set -euo pipefail
cd "$(dirname "$0")/.."
home=$PWD/build/windows
export WINEPREFIX=$home/prefix WINEDEBUG=-all LANG=C.UTF-8
export WINEDLLOVERRIDES="mscoree,mshtml,winedbg.exe=;ucrtbase=n,b"  # no .NET, browser or debugger; Microsoft's C library

interpreter() {
  CONDA_SUBDIR=win-64 "${CONDA:?Python for Windows comes from conda-forge. Install micromamba.}" \
    create --quiet --yes --prefix "$home/python" --override-channels --channel conda-forge python=3.12 >/dev/null
  # Wine 8 lacks these two, and `platform` and `shutil` do without them.
  rm "$home/python/DLLs/_wmi.pyd"
  echo "import _winapi; del _winapi.CopyFile2" >"$home/python/Lib/site-packages/wine.pth"
}

libraries() {
  "${PYTHON:-python3}" -m pip install --quiet --disable-pip-version-check --no-compile --target "$home/libraries" \
    --platform win_amd64 --python-version 3.12 --only-binary=:all: --group test --group slicer \
    rich matplotlib colorama
}

prefix() {
  Testing/system-packages.sh wine wine64
  wine winecfg -v win10 2>/dev/null </dev/null
}

if [[ ${1-} == --set-up ]]; then
  rm -rf "$home"
  mkdir -p "$home"
  interpreter
  libraries &
  prefix
  wait $!
  exec Testing/windows.sh -m pytest -q -p no:cacheprovider --collect-only Testing/cli Testing/io >/dev/null  # compiles
fi

export WINEPATH="Z:$home/python;Z:$home/python/Library/bin" PYTHONPATH="Z:$PWD/src;Z:$home/libraries"
export PYTHONPYCACHEPREFIX="Z:$home/bytecode"
unset PYTHONDONTWRITEBYTECODE PYTHONUTF8
{ # It cannot start on a terminal or a file. The consoles of killed workers live on, and would hold the pipe open.
  status=0
  wine "$home/python/python.exe" "$@" </dev/null || status=$?
  wineserver --kill || true
  exit $status
} 2>&1 | cat
