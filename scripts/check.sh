#!/usr/bin/env bash
# The long run before a release. Each stage writes build/check/STAGE.log, and a failure does not stop
# the others.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cd "$root"
# shellcheck source=scripts/dependencies.sh
source scripts/dependencies.sh

all_stages=(ci long python without_avx sanitizers threads clang minimal conda aarch64
  deb recipe fetch)
kernel_folders=(cpu math attention networks executable lowering)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export OMP_WAIT_POLICY=passive
unset TENDRIL_PRESET TENDRIL_CMAKE_OPTIONS

# build PRESET FOLDER...: the test programs of those folders.
build() {
  local folders=("${@:2}")
  cmake --preset "$1"
  cmake --build "build/$1" --parallel "$jobs" --target "${folders[@]/%/_tests}"
}

# run_each COMMAND...: `{}` stands for a folder of kernel tests.
run_each() {
  printf '%s\n' "${kernel_folders[@]}" | xargs --verbose -P "$jobs" -I {} "$@"
}

# run_matching PROGRAM FILTER...: Catch2 2 succeeds when nothing matches, which this must not.
run_matching() {
  local report status=0
  report=$("$@") || status=$?
  echo "$report"
  [[ $status -eq 0 && $report == *'All tests passed'* ]]
}

stage_ci() {
  .ci/run
}

stage_long() {
  local folder
  need library examples tests
  build release process ops executable lowering
  for folder in process ops executable lowering; do
    run_matching "build/release/tests/${folder}_tests" '[long]'
  done
}

stage_python() {
  local python=${TENDRIL_PEER_PYTHON:-} work=$root/build/check/python
  need library examples tests pybind11
  if [[ -z $python ]]; then
    python_environment .cache/peers benchmarks/peers/requirements.txt
    python=$root/.cache/peers/bin/python
  fi
  cmake --preset release
  cmake --build build/release --parallel "$jobs" --target tendril
  rm -rf "$work"
  cmake --install build/release --prefix "$work/tendril"
  cmake -S tests/python -B "$work" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_PREFIX_PATH="$work/tendril" -DPython_EXECUTABLE="$python"
  cmake --build "$work" --parallel "$jobs"
  ctest --test-dir "$work" --output-on-failure --no-tests=error
}

stage_without_avx() {
  if [[ $(uname -m) != x86_64 ]]; then
    echo "This stage needs an x86-64 machine."
    return 1
  fi
  need library examples tests qemu
  build release "${kernel_folders[@]}"
  # OpenBLAS's Opteron kernels need 3DNow!, which this processor of QEMU's lacks.
  export OPENBLAS_CORETYPE=Prescott
  run_each qemu-x86_64 -cpu Opteron_G2 'build/release/tests/{}_tests'
}

# The CUDA emulation is under AddressSanitizer in every build, and the packages add no code.
stage_sanitizers() {
  TENDRIL_PRESET=sanitizers ./dev test --exclude-regex '^package/|_percent$'
}

# GNU OpenMP hides its locks from the sanitizer. LLVM's tells it about them. The sanitizer
# cannot follow a child that starts threads after a fork.
stage_threads() {
  local folder folders
  mapfile -t folders < <(grep -rl --exclude-dir=cuda 'TEST_CASE.*thread' tests | cut -d/ -f2 | sort -u)
  need library examples tests mpi clang clang_sanitizers
  build threads "${folders[@]}"
  export TSAN_OPTIONS='halt_on_error=1 ignore_noninstrumented_modules=1'
  for folder in "${folders[@]}"; do
    run_matching "build/threads/tests/${folder}_tests" '*thread*' '~*child*'
  done
}

stage_clang() {
  TENDRIL_PRESET=clang ./dev test
}

stage_minimal() {
  TENDRIL_PRESET=minimal ./dev test
}

find_conda() {
  command -v micromamba || command -v mamba || command -v conda ||
    { echo "This stage needs micromamba, mamba or conda." >&2 && return 1; }
}

stage_conda() {
  local conda prefix=$root/.cache/conda
  conda=$(find_conda)
  if ! cmp -s environment.yml "$prefix/environment.yml"; then
    rm -rf "$prefix"
    "$conda" env create --yes --prefix "$prefix" --file environment.yml
    cp environment.yml "$prefix"
  fi
  "$conda" run --prefix "$prefix" env TENDRIL_CMAKE_OPTIONS=-DTENDRIL_CUDA=OFF ./dev test
}

# Unpacks Debian's arm64 packages under .cache, and leaves the system's own lists as they are.
unpack_arm64_packages() {
  local package folder=$root/.cache/aarch64
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State="$folder/state" -o Dir::State::status=/dev/null -o Dir::Cache="$folder/cache"
    -o Debug::NoLocking=true)
  if [[ -d $folder/root ]]; then
    return
  fi
  mkdir -p "$folder/state/lists/partial" "$folder/cache/archives/partial" "$folder/unpacked"
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --no-install-recommends libc6-dev libstdc++6 libgomp1 \
    libxsimd-dev libabsl-dev libopenblas-openmp-dev libzip-dev nlohmann-json3-dev catch2
  for package in "$folder"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$folder/unpacked"
  done
  mv "$folder/unpacked" "$folder/root"
}

stage_aarch64() {
  need library qemu aarch64
  unpack_arm64_packages
  build aarch64 "${kernel_folders[@]}"
  run_each qemu-aarch64 -L .cache/aarch64/root 'build/aarch64/tests/{}_tests'
}

# Sets `outside` to a folder outside the checkout, which goes when the stage ends. Its `project` has
# the README's program, and a script that builds and runs it.
make_outside_project() {
  outside=$(mktemp -d)
  trap 'rm -rf --one-file-system "$outside"' EXIT
  cp -r tests/package/consumer "$outside/project"
  awk '/^```/ && inside { exit } inside; /^```cpp/ { inside = 1 }' README.md \
    >"$outside/project/readme.cpp"
}

# In a new, minimal Debian, where a dependency that the package does not name would be missing.
stage_deb() {
  local release package
  need mmdebstrap
  ./dev package
  make_outside_project
  cp build/packages/tendril_*.deb "$outside"
  chmod -R a+rX "$outside"
  package=("$outside"/*.deb)
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016 # The variables are those of apt and of mmdebstrap.
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' "Codename: $release" | sort -u |
    mmdebstrap --variant=essential --include=g++,cmake,ninja-build --include="${package[0]}" \
      --hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount \
      --customize-hook="copy-in '$outside/project' /" \
      --customize-hook='chroot "$1" env -i PATH=/usr/bin:/bin sh /project/run_readme.sh' \
      "$release" /dev/null -
}

stage_recipe() {
  local conda version channels=(--override-channels --channel conda-forge)
  conda=$(find_conda)
  version=$(sed -n 's/^  VERSION //p' CMakeLists.txt)
  make_outside_project
  "$conda" create --yes --prefix "$outside/tools" "${channels[@]}" rattler-build
  "$outside/tools/bin/rattler-build" build --recipe packaging/conda --output-dir "$outside/built"
  "$conda" create --yes --prefix "$outside/user" --channel "file://$outside/built" "${channels[@]}" \
    "tendril=$version" cxx-compiler cmake ninja
  "$conda" run --prefix "$outside/user" sh "$outside/project/run_readme.sh"
}

# The last commit, with nothing taken from another build.
stage_fetch() {
  need library git
  make_outside_project
  git init --quiet --bare --initial-branch=main "$outside/tendril.git"
  git push --quiet "$outside/tendril.git" HEAD:refs/heads/main
  CMAKE_BUILD_PARALLEL_LEVEL=$jobs sh "$outside/project/run_readme.sh" \
    -DTENDRIL_REPOSITORY="file://$outside/tendril.git"
}

if [[ $# -eq 0 ]]; then
  set -- "${all_stages[@]}"
fi
for stage in "$@"; do
  if [[ " ${all_stages[*]} " != *" $stage "* ]]; then
    echo "dev: there is no stage '$stage'; there are: ${all_stages[*]}" >&2
    exit 2
  fi
done

mkdir -p build/check
failures=0
for stage in "$@"; do
  printf '%-12s ' "$stage"
  SECONDS=0
  # As the condition of an `if`, the stage would go on after a command had failed.
  set +e
  (
    set -e
    "stage_$stage"
  ) >"build/check/$stage.log" 2>&1
  status=$?
  set -e
  if [[ $status -eq 0 ]]; then
    echo "passed in $SECONDS s"
  else
    echo "FAILED in $SECONDS s; see build/check/$stage.log"
    failures=$((failures + 1))
  fi
done
[[ $failures -eq 0 ]]
