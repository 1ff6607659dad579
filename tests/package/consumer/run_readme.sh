#!/bin/sh
# Builds and runs the README's program, which must print something, and the program that checks its
# own results. The arguments go to CMake.
set -eu
cd "$(dirname "$0")"
cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release "$@"
cmake --build build --target readme gradient
build/readme >printed
grep . printed
build/gradient
