#!/bin/bash
# Builds dist/nbmilter_VERSION_ARCH.deb, for the Debian release that this runs on.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

# dpkg-buildpackage writes into the source and its parent, so it gets a copy.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source"
tar -c --exclude=__pycache__ nbmilter config docs systemd packaging pyproject.toml README.md \
  CHANGELOG.md | tar -x -C "$work/source"
cp -r packaging/debian "$work/source/"
cp systemd/* "$work/source/debian/"

# The commit's time is in the version, so that apt takes a later commit for an upgrade.
release=$(sed -n 's/^__version__ = "\(.*\)"/\1/p' nbmilter/__init__.py)
changed=$(git log -1 --format=%ct 2>/dev/null || date +%s)
cat > "$work/source/debian/changelog" <<END
nbmilter ($release+$(date -u -d "@$changed" +%Y%m%d.%H%M%S)) unstable; urgency=medium

  * Built from source. CHANGELOG.md lists the changes.

 -- $(sed -n 's/^Maintainer: //p' packaging/debian/control)  $(date -u -R -d "@$changed")
END

(cd "$work/source" && dpkg-buildpackage --build=binary --no-sign)
mkdir -p dist
rm -f dist/nbmilter_*.deb
cp -v "$work"/nbmilter_*.deb dist/
