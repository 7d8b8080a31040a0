#!/bin/bash
# Pid 1 of a throw-away root. It runs in new namespaces, so every mount below, and all that is written, ends with it.
# Usage: sandbox-init.sh EMPTY_FOLDER LOWER_ROOT private|shared shell|systemd [PATH_TO_SHOW_READ_ONLY...]
set -euo pipefail
[ $$ = 1 ] || { echo 'This script must be pid 1 of new namespaces: see sandbox.ts' >&2; exit 1; }
layers=$1 lower=$2 network=$3 init=$4 root=$1/root
shift 4

overlay() {
  local work
  work=$(mktemp -d "$layers/work.XXXXXX")
  mkdir -p "$layers/upper$1"
  mount -t overlay overlay -o "lowerdir=${lower%/}$1,upperdir=$layers/upper$1,workdir=$work" "$root$1"
}

show_read_only() {
  if [ -d "$1" ]; then mkdir -p "$root$2"; else install -D /dev/null "$root$2"; fi
  mount --bind -o ro "$1" "$root$2"
}

umask 022
mount -t tmpfs -o mode=755 layers "$layers"
mkdir "$root"
overlay /
for folder in /usr /var /opt; do
  if mountpoint -q "${lower%/}$folder"; then overlay $folder; fi
done
for folder in run dev; do mount -t tmpfs -o mode=755 tmpfs "$root/$folder"; done
mkdir -m 1777 "$root/run/lock" "$root/dev/shm"
chmod 1777 "$root/tmp"
show_read_only "$layers/upper" /run/written

# Devices of its own: no disk, clock or console of the real machine.
for device in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0; do
  IFS=: read -r name major minor <<<"$device"
  mknod -m 666 "$root/dev/$name" c "$major" "$minor"
done
mkdir "$root/dev/pts"
mount -t devpts -o newinstance,ptmxmode=666,mode=620 devpts "$root/dev/pts"
for link in ptmx:pts/ptmx fd:/proc/self/fd stdin:fd/0 stdout:fd/1 stderr:fd/2; do
  ln -s "${link#*:}" "$root/dev/${link%:*}"
done

mount -t proc proc "$root/proc"
if [ "$network" = private ]; then
  ip link set lo up
  # These settings belong to the network namespace, so they stay writable.
  mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
  mount -t sysfs -o ro sysfs "$root/sys"
else
  show_read_only /sys /sys
fi
for path in sys sysrq-trigger irq bus fs; do
  [ -e "$root/proc/$path" ] || continue
  mount --rbind "$root/proc/$path" "$root/proc/$path"
  mount -o remount,bind,ro "$root/proc/$path"
done
# In a cgroup namespace, this shows only the group that sandbox-cgroup.sh made.
if [ "$init" = systemd ]; then mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"; fi
# Tests run the commands as other users, who must get through the folders above them, such as /root. This changes only
# the overlay's copies of those folders.
for path in "$@"; do
  above=$(dirname "$path")
  mkdir -p "$root$above"
  while [ "$above" != / ]; do
    chmod o+x "$root$above"
    above=$(dirname "$above")
  done
done
for path in "$@"; do show_read_only "$path" "$path"; done

cd "$root"
pivot_root . .
umount --lazy .
cd /
hash -r

rm -rf /etc/salt /srv/salt /srv/pillar /var/cache/salt /var/lib/salt
mkdir -p /etc/salt/minion.d /srv/salt /srv/pillar
echo 'id: web1.example.com' >/etc/salt/minion
hostname web1
printf '127.0.0.1 localhost\n127.0.1.1 web1.example.com web1\n::1 localhost\n' >/etc/hosts.new
mv /etc/hosts.new /etc/hosts

if [ "$init" = systemd ]; then
  # Nothing starts but the journal and D-Bus: not this machine's servers, and nothing that would set up its kernel.
  rm -rf /etc/systemd/system/*.{wants,requires} /etc/rc?.d/S* /etc/fstab /usr/sbin/policy-rc.d
  find /lib/systemd/system/*.target.wants -type l ! -name 'systemd-journald*' ! -name dbus.socket -delete
  for unit in systemd-{udevd,udev-trigger,sysctl,modules-load,binfmt,timesyncd,remount-fs}.service \
    systemd-journald-audit.socket tmp.mount; do
    ln -sf /dev/null /etc/systemd/system/$unit
  done
  tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
  echo web1 >/etc/hostname
  echo ready
  exec setpriv --bounding-set="$MACHINE_POWERS" -- env -i container=other /lib/systemd/systemd --unit=multi-user.target
fi

echo ready
# While it waits, the shell reaps orphans. The input closes when the test's process ends, however that happens.
cat >/dev/null
