#!/usr/bin/env bash
# Install these Debian packages or, by default, those that the tests need: drawing, a browser and DICOM checkers.
set -euo pipefail
wanted=(cmake libosmesa6 libgl1 libegl1 libxkbcommon0 libfontconfig1 libdbus-1-3 fonts-dejavu-core
        dicom3tools plastimatch poppler-utils)
! grep -qsx ID=debian /etc/os-release || wanted+=(chromium-headless-shell)  # Ubuntu has no such package
(($# == 0)) || wanted=("$@")

if ! command -v dpkg-query >/dev/null; then
  echo "Some tests need this system's equivalents of: ${wanted[*]}" >&2
  exit 0
fi
missing=()
for name in "${wanted[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
