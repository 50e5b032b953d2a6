#!/bin/sh
# Runs the formatters' checks, the linters and the type checker: lint.sh BUILD_DIR
set -eu
build=$1
sources() { git ls-files --cached --others --exclude-standard "$@"; }

sources '*.c' '*.h' '*.cpp' '*.cu' '*.cuh' | xargs clang-format --dry-run -Werror
sources '*.c' '*.h' '*.cu' '*.cuh' '*.def' | grep -v '^tests/' | xargs python3 tools/check_folders.py
# Only what this build compiles: without the CUDA toolkit the simulator's headers are missing.
sources '*.c' '*.cpp' | while read -r file; do grep -q "/$file\"" "$build/compile_commands.json" && echo "$file"; done |
  xargs -P "$(nproc)" -n 4 clang-tidy -p "$build" --quiet --extra-arg=-Wno-ignored-optimization-argument --extra-arg=-fno-caret-diagnostics

# clang cannot parse current CUDA, so kernels are checked as the C++ that the simulator compiles.
if cuda=$(sed -n 's/^CUDAToolkit_BIN_DIR:PATH=//p' "$build/CMakeCache.txt" | grep .); then
  sources '*.cu' | xargs -P "$(nproc)" -I FILE clang-tidy --quiet FILE -- -x c++ -std=c++17 -fno-caret-diagnostics -I. \
    -isystem "$cuda/../include" -include tests/sim/dialect.h
fi

tools=$build/python-tools
[ -x "$tools/bin/mypy" ] || { python3 -m venv "$tools" && "$tools/bin/pip" install -q ruff==0.14.0 mypy==1.18.2 numpy==2.2.6; }
"$tools/bin/ruff" check --no-cache .
"$tools/bin/ruff" format --no-cache --check .
sources '*.py' | grep -v '^tests/' | xargs "$tools/bin/mypy" --cache-dir "$tools/cache"
