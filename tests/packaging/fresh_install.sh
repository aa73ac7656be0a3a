#!/usr/bin/env bash
# usage: fresh_install.sh PYTHON
# Installs a wheel and its dependencies in a new environment, then the last commit from its git URL,
# and does the main job with each. It needs a registry, git, cc and micropython.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$1" -m venv "$scratch/environment"
export PATH="$scratch/environment/bin:$PATH"

main_job() (
    cd "$(mktemp -d -p "$scratch")"
    marvel-gen emit oscillator --target c
    cc -Wall -Werror -c generated/oscillator.c
    marvel-gen sim oscillator --code generated --runs 8
    marvel-gen emit motor_current --target micropython --numbers fixed -o fixed
    marvel-gen sim motor_current --code fixed --runs 4
    marvel-gen report heater
)

git clone -q "$checkout" "$scratch/clone"
pip wheel -q --no-deps -w "$scratch" "$scratch/clone"
pip install -q "$scratch"/*.whl
main_job
pip uninstall -q -y marvel-gen
pip install -q "git+file://$checkout"
main_job
