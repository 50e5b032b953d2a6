#!/bin/sh
# Builds the libFuzzer targets and runs each, or those named: run.sh SECONDS [NAME...]
# The corpus grows in build-fuzz/corpus/NAME. An input that fails is saved as build-fuzz/NAME-crash-* or the like.
set -eu
seconds=${1:?usage: run.sh SECONDS [NAME...]}
shift
cd "$(dirname "$0")/../.."
build=${BUILD:-build-fuzz}
[ $# -gt 0 ] || set -- $(ls tests/fuzz | sed -n 's/^fuzz_\(.*\)\.c$/\1/p')

sh tools/install-packages.sh fuzz
CC=clang CXX=clang++ cmake -S . -B "$build" -G Ninja -DGNN_FUZZ=ON -DGNN_CUDA=OFF
for name; do
  cmake --build "$build" --target "fuzz_$name"
  corpus=$build/corpus/$name
  mkdir -p "$corpus"
  find tests/ingest/fixtures tests/fuzz/seeds -name "*.$name" -exec cp {} "$corpus" \;
  "$build/tests/fuzz_$name" "$corpus" -max_total_time="$seconds" -max_len=16384 -timeout=10 -malloc_limit_mb=64 \
    -artifact_prefix="$build/$name-"
done
