# Shared by the trials. They run as root inside the booted root, and stop at the first failure.
set -eEu -o pipefail
[ -d /trial ] || { echo "Run this through trial.sh." >&2; exit 1; }
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl -n 25 --no-pager' ERR
export DEBIAN_FRONTEND=noninteractive HOME=/root
echo "127.0.1.1 $(hostname)" >> /etc/hosts
GTUBE='XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X'

apt_get() { apt-get -qq -y --no-install-recommends -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io "$@" > /trial/apt.log 2>&1 || { tail -n 20 /trial/apt.log; return 1; }; grep '^nbmilter: ' /trial/apt.log || true; }
# `set -e` ignores a command that is negated with "!".
fails() { if "$@"; then return 1; fi; }
prints() { local output; output=$("${@:2}") && grep -q -- "$1" <<< "$output"; }
soon() { for _ in $(seq 40); do "$@" && return; sleep 0.5; done; return 1; }
send() { swaks --silent 2 --server 127.0.0.1 --from bob@sender.example --to alice@example.test "$@"; }

# The site before nbmilter: Debian's defaults, with one user.
install_mail_servers() {
  debconf-set-selections <<END
postfix postfix/main_mailer_type select Local only
postfix postfix/mailname string example.test
END
  apt_get install postfix swaks "$@"
  useradd -m alice
  echo alice:secret | chpasswd
}
