#!/usr/bin/env bash
# Usage: install_for_action.sh PYTHON FOLDER github|samples
# Makes FOLDER a virtual environment that runs this checkout of Inndata. Every download must match its hash.
set -euo pipefail
python=$1 folder=$2 level=$3
home=$(cd "$(dirname "$0")/.." && pwd)

"$python" -m venv --without-pip "$folder"
packages=$(echo "$folder"/lib/python*/site-packages)
# pip installs only uv, which installs the rest many times as fast.
"$python" -m pip install --quiet --disable-pip-version-check --no-compile --no-deps --require-hashes \
  --target "$packages" --requirement "$home/requirements/action-installer.txt"
# With build isolation, a build would download its own tools, with no hashes.
"$packages/bin/uv" pip install --quiet --no-config --no-cache --no-build-isolation --no-deps --require-hashes \
  --python "$folder/bin/python" --requirement "$home/requirements/action-$level.txt"
echo "$home/generator" > "$packages/inndata.pth"
