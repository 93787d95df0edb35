# shellcheck shell=bash
# Python environments in the cache that backends/installer.cc fills too. Sourced by the other scripts.

cache=$(realpath -m "${ULPFUZZ_ENVS:-$HOME/.cache/ulpfuzz-envs}")
scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

# Usage: make_venv FOLDER REQUIREMENT...
make_venv() {
  python3 -c 'import ensurepip, venv' 2>/dev/null || "$scripts/install-packages" python3-venv ca-certificates
  python3 -m venv "$1"
  "$1/bin/python" -m pip install --disable-pip-version-check "${@:2}"
}

# Usage: ensure_environment NAME CHECK MAKER
# Afterwards the Python statement CHECK passes in $cache/NAME; `MAKER FOLDER` is called if it did not.
# An environment cannot be moved, so it is made elsewhere, and NAME is a link that appears only once
# it works. A subshell holds the lock and keeps the installers off stdout.
ensure_environment() (
  exec >&2
  local link=$cache/$1 folder=$cache/.store/$1 check=$2 maker=$3
  "$link/bin/python" -c "$check" 2>/dev/null && exit 0
  mkdir -p "$cache/.store"
  exec 9>"$folder.lock"
  flock 9
  "$link/bin/python" -c "$check" 2>/dev/null && exit 0
  if [[ -e $link && ! -L $link ]]; then
    echo "$link fails '$check', and these scripts did not make it; mend it or remove it"
    exit 3
  fi
  echo "Installing $1 into $cache"
  rm -rf "$link" "$folder"
  "$maker" "$folder"
  "$folder/bin/python" -c "$check"
  ln -s ".store/$1" "$link"
)
