#!/usr/bin/env bash
# Usage: run.sh BUILD_FOLDER SECONDS [TARGET...]
# Builds lib/io with libFuzzer and the sanitizers, takes the rest from the shared library in the
# build folder, and runs each target. Corpora and failing inputs are kept in BUILD_FOLDER/fuzz.
set -euo pipefail
build=$(realpath "$1")
seconds=$2
shift 2
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
if [[ $# -eq 0 ]]; then
  mapfile -t targets < <(basename --suffix=.cpp tests/fuzz/*.cpp)
  set -- "${targets[@]}"
fi

work=$build/fuzz
sanitizers=("-fsanitize=fuzzer,address,undefined" -fno-sanitize-recover=all)

# compile SOURCE OBJECT
compile() {
  $(command -v ccache) clang++-19 -std=c++20 -O1 -g1 "${sanitizers[@]}" -Iinclude -Itree/include \
    -Ilib -Itests -c "$1" -o "$2"
}

rm -rf "$work/io"
mkdir -p "$work/io"
for source in lib/io/*.cpp; do
  compile "$source" "$work/io/$(basename "$source").o"
done

read -ra libraries <<<"$(pkg-config --libs absl_strings libzip)"
for target in "$@"; do
  compile "tests/fuzz/$target.cpp" "$work/$target.o"
  clang++-19 "${sanitizers[@]}" "$work/$target.o" "$work"/io/*.o -o "$work/$target" \
    -L"$build" -Wl,-rpath,"$build" -ltendril "${libraries[@]}"
  mkdir -p "$work/$target.corpus"
  echo "== $target"
  "$work/$target" "$work/$target.corpus" tests/io/fixtures -max_total_time="$seconds" -timeout=5 \
    -malloc_limit_mb=256 -artifact_prefix="$work/" -verbosity=0 -print_final_stats=1
done
