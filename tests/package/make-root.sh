#!/bin/bash
# Makes the Debian root that trial.sh copies: make-root.sh DIRECTORY [SUITE]
# The trial has no network, so the packages that it installs are left in apt's cache.
set -euo pipefail
root=$1
export DEBIAN_FRONTEND=noninteractive

[ -e "$root/etc/debian_version" ] ||
  debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,sudo \
    "${2:-$(. /etc/os-release && echo "$VERSION_CODENAME")}" "$root"
chroot "$root" apt-get update -qq
chroot "$root" apt-get install -qq --download-only --no-install-recommends \
  postfix dovecot-imapd dovecot-lmtpd dovecot-sieve swaks python3-venv procps
touch "$root/.ready"
