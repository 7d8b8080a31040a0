#!/bin/sh
# Installs Brine from its repository and, given an invitation, joins this host to a master.
# Usage: install.sh [ADDRESS FINGERPRINT TOKEN [--id ID]]
set -eu

url='@URL@'
key='@KEY@'
wait_seconds=60

fail() {
  echo "install.sh: $1" >&2
  exit 1
}

with_apt() {
  mkdir -p /etc/apt/keyrings
  echo "$key" >/etc/apt/keyrings/brine.asc
  printf 'Types: deb\nURIs: %s/apt\nSuites: stable\nComponents: main\nSigned-By: /etc/apt/keyrings/brine.asc\n' "$url" \
    >/etc/apt/sources.list.d/brine.sources
  # Another source may be broken. If this one is, the next line fails.
  apt-get update -qq || true
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-remove brine
}

with_dnf() {
  mkdir -p /etc/pki/rpm-gpg /etc/yum.repos.d
  echo "$key" >/etc/pki/rpm-gpg/brine.asc
  printf '[brine]\nname=Brine\nbaseurl=%s/rpm\ngpgcheck=1\nrepo_gpgcheck=1\ngpgkey=file:///etc/pki/rpm-gpg/brine.asc\n' "$url" \
    >/etc/yum.repos.d/brine.repo
  dnf install -y -q brine
}

join() {
  brine join "$@" >/dev/null
  [ -d /run/systemd/system ] || fail 'Brine is installed and configured, but systemd is not running. Start salt-minion.'
  systemctl --quiet enable salt-minion.service
  systemctl restart salt-minion.service
  deadline=$(($(date +%s) + wait_seconds))
  until findings=$(brine doctor 2>&1); do
    [ "$(date +%s)" -lt $deadline ] || fail "The minion has not joined in $wait_seconds s.
$findings"
    sleep 1
  done
  echo 'This host has joined.'
}

main() {
  [ $# = 0 ] || [ $# -ge 3 ] || fail "The line is incomplete. Copy all that 'salt-key --invite' printed."
  [ "$(id -u)" = 0 ] || fail 'Run this as root.'
  if command -v salt-call >/dev/null && ! command -v brine >/dev/null; then
    fail "Salt is installed here. To replace it, follow 'Moving from Salt' in Brine's manual."
  fi
  umask 022
  if command -v apt-get >/dev/null; then
    with_apt
  elif command -v dnf >/dev/null; then
    with_dnf
  else
    fail 'This host has neither apt nor dnf. Use the tarball.'
  fi
  [ $# = 0 ] || join "$@"
}

# The last line, so that a download that is cut short does nothing. Standard input may be this script.
main "$@" </dev/null
