#!/bin/sh
# Runs a command where Ray can reach nothing but itself: in namespaces of its own, with loopback as
# the only network. Whatever it starts ends with it.
set -eu

HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
# Without this file Ray's head asks the clouds' metadata services where it runs, even with usage
# reporting off.
echo '{}' > "$HOME/ray_bootstrap_config.yaml"
export HOME RAY_TMPDIR="$HOME" RAY_USAGE_STATS_ENABLED=0
# Ray then does not look for a route to the internet to learn its own address.
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0

# An empty resolv.conf keeps even the look-ups of names on loopback.
setpriv --pdeathsig KILL \
    unshare --map-root-user --net --pid --fork --mount-proc --kill-child \
    sh -c 'mount --bind /dev/null /etc/resolv.conf && ip link set lo up && "$@"; exit' sh "$@"
