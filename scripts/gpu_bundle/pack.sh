#!/usr/bin/env bash
# pack.sh BUILD ARCHIVE: packs the GPU programs of a build with the libraries that they load, but for
# the C library and NVIDIA's.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
build=$1
archive=$2
limit=$((50 * 1000 * 1000))

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/tendril-gpu
mkdir -p "$bundle"/{bin,lib,tests}

programs=("$build/tests/gpu_tests" "$build/benchmarks/gpu_workloads" "$build/examples/fashion_mnist")
modules=("$build"/libtendril_cuda.so.*)
cp "${programs[@]}" "$bundle/bin"
cp "${modules[@]}" "$bundle/lib"
ldd "${programs[@]}" "${modules[@]}" |
  awk '$2 == "=>" && $1 !~ /^(ld-linux|lib(c|m|dl|rt|pthread)\.so|libcu(da|blas))/ { print $1, $3 }' |
  sort -u | while read -r name file; do
  cp --dereference "$file" "$bundle/lib/$name"
done
strip "$bundle"/bin/* "$bundle"/lib/libtendril*

cp -r "$root/tests/fixtures" "$bundle/tests"
cp "$root/benchmarks/gpu/beside_pytorch.py" "$root/LICENSE" "$bundle"
install -m 755 "$root/scripts/gpu_bundle/run.sh" "$bundle/run"

tar -C "$stage" -czf "$stage/archive" tendril-gpu
size=$(stat -c %s "$stage/archive")
if ((size >= limit)); then
  echo "The bundle would have $size bytes, and must stay under $limit." >&2
  exit 1
fi
mv "$stage/archive" "$archive"
echo "$archive: $((size / 1000 / 1000)) MB. Unpack it on the GPU machine, and start: tendril-gpu/run report"
