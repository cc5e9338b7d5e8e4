#!/bin/sh
# Installs deal.II from Debian if it is missing, builds the driver in the user's
# cache folder and prints the driver's path last.
#   PEER_ARCH  value for -march (default native); "package" keeps the package's SIMD width
#   PEER_JOBS  parallel compilers (default 2; each takes up to 2 GB)
set -eu
here=$(cd "$(dirname "$0")" && pwd)
arch=${PEER_ARCH:-native}

missing=
for package in libdeal.ii-dev cmake make g++; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
if [ -n "$missing" ]; then
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update >&2
    # shellcheck disable=SC2086 # one word for each package
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 \
        install -y --no-install-recommends $missing >&2
fi

# Build from a copy that changes only when the contents do, so that a second
# checkout reuses the build. The folder's name changes with the CPU's features.
cpu=$({ grep -m1 '^flags' /proc/cpuinfo || uname -m; } | cksum | cut -d' ' -f1)
folder=${XDG_CACHE_HOME:-$HOME/.cache}/fem-solve-peers/dealii-$arch-$cpu
mkdir -p "$folder/src"
for file in "$here"/CMakeLists.txt "$here"/*.cc "$here"/*.h; do
    cmp -s "$file" "$folder/src/${file##*/}" || cp "$file" "$folder/src/"
done

[ -f "$folder/Makefile" ] ||
    cmake -S "$folder/src" -B "$folder" -DCMAKE_BUILD_TYPE=Release -DPEER_ARCH="$arch" >&2
make -s -C "$folder" -j"${PEER_JOBS:-2}" >&2
echo "$folder/dealii-peer"
