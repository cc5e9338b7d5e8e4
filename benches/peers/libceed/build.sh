#!/bin/sh
# Builds libCEED (from DIR/libceed, see fetch.sh) and the driver DIR/libceed-peer. Needs no network.
# With nvcc on PATH, or CUDA_DIR set, the CUDA backends are built too; CUDA_DIR= (empty) leaves them out.
set -eu
[ $# -eq 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
dir=$(cd "$1" && pwd)
src=$dir/libceed
[ -f "$src/Makefile" ] || { echo "no libCEED source in $src: run fetch.sh first" >&2; exit 1; }

if [ -z "${CUDA_DIR+set}" ]; then
  CUDA_DIR=
  if nvcc=$(command -v nvcc); then CUDA_DIR=$(dirname "$(dirname "$(readlink -f "$nvcc")")"); fi
fi
opt=${OPT:--O3 -march=native -ffp-contract=fast -fopenmp-simd}

# Objects hold this processor's instructions and this folder's path, so never reuse them.
rm -rf "${src:?}/build" "${src:?}/lib"
make -s -C "$src" -j"${JOBS:-$(nproc)}" lib CC="${CC:-gcc}" CXX="${CXX:-g++}" FC= OPT="$opt" \
  CUDA_DIR="$CUDA_DIR" CUDA_ARCH="${CUDA_ARCH:-native}" ROCM_DIR= >"$dir/build.log" 2>&1 ||
  { tail -n 40 "$dir/build.log" >&2; exit 1; }

set --
if [ -n "$CUDA_DIR" ]; then
  lib=$CUDA_DIR/lib64
  [ -d "$lib" ] || lib=$CUDA_DIR/lib
  set -- -DPEER_CUDA -I"$CUDA_DIR/include" -L"$lib" -Wl,-rpath,"$lib" -Wl,-rpath-link,"$lib/stubs" -lcudart \
    -Wl,--allow-shlib-undefined
fi
"${CC:-gcc}" -std=c11 -O2 -Wall -Wextra -isystem "$src/include" "$here/libceed-peer.c" -o "$dir/libceed-peer" \
  -L"$src/lib" -Wl,-rpath,"$src/lib" -lceed -lm "$@"
echo "built $dir/libceed-peer (${CUDA_DIR:+CUDA and }CPU backends)"
