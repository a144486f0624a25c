#!/bin/bash
# Tries the package in copies of a fresh Debian root, booted with systemd and with no network:
#   trial.sh WORK_DIRECTORY PACKAGE.deb CHECKOUT_OF_0.1.0 [fresh|upgrade]...
# Needs root, debootstrap and systemd-container.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
work=$(realpath -m "${1:?name a work directory}") package=$2 old=${3:?name a checkout of 0.1.0}
shift 3

mkdir -p "$work"
[ -e "$work/base/.ready" ] || "$here/make-root.sh" "$work/base"

trial() (
  root=$(mktemp -d "$work/$1.XXXX")
  trap 'rm -rf --one-file-system "$root"' EXIT
  cp -a "$work/base/." "$root"
  mkdir "$root/trial"
  cp "$here"/{common,"$1"}.sh "$root/trial/"
  cp "$package" "$root/trial/nbmilter.deb"
  if [ "$1" = upgrade ]; then
    mkdir "$root/trial/old"
    git -C "$old" archive HEAD | tar -x -C "$root/trial/old"
    if [ ! -d "$work/wheels" ]; then
      /usr/bin/python3 -m venv "$work/pip"
      "$work/pip/bin/pip" download -q -d "$work/wheels" hatchling "$root/trial/old"
    fi
    cp -r "$work/wheels" "$root/trial/"
  fi
  cat > "$root/etc/systemd/system/trial.service" <<END
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff
[Service]
ExecStart=/bin/bash /trial/$1.sh
StandardOutput=file:/trial/log
RuntimeMaxSec=600
END
  systemd-nspawn -q -D "$root" --private-network --register=no --keep-unit \
    --console=passive --boot systemd.unit=trial.service > "$work/$1.console" 2>&1 || true
  cat "$root/trial/log"
  [ -e "$root/trial/passed" ]
)

[ $# -gt 0 ] || set -- fresh upgrade
for name; do
  trial "$name"
  echo "PASSED: $name"
done
