#!/bin/bash
# Runs a command in a new control group, until the input closes, and then removes the group with all below it.
# Usage: sandbox-cgroup.sh NEW_GROUP COMMAND...
set -euo pipefail
group=$1
shift

mkdir "$group"
(echo $BASHPID >"$group/cgroup.procs" && exec "$@") </dev/null &
command=$!
cat <&0 >/dev/null 2>&1 &
input=$!

# An interrupted test run closes the input too, and must leave no group behind.
trap '' INT TERM HUP
wait -n || true
kill -KILL $command $input 2>/dev/null || true
while grep -q 'populated 1' "$group/cgroup.events"; do sleep 0.02; done
find "$group" -depth -type d -delete
