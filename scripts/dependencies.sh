# shellcheck shell=bash
# What each command of ./dev needs, and how it is installed.

# packages GROUP: Debian's and Ubuntu's packages. `a|b` takes the first that the system offers, and
# a final `?` marks one that Tendril can do without.
packages() {
  case $1 in
    library)
      echo 'g++ cmake ninja-build ccache? libxsimd-dev libabsl-dev'
      echo 'libopenblas-openmp-dev libdnnl-dev? libzip-dev nlohmann-json3-dev'
      [[ $(uname -m) != x86_64 ]] || echo 'libxbyak-dev'
      ;;
    examples) echo 'zlib1g-dev libpcre2-dev' ;;
    fashion_mnist) echo 'dataset-fashion-mnist?' ;;
    xtensor) echo 'libxtensor-dev' ;;
    tests)
      echo 'libcatch2-dev|catch2 libxtensor-dev libeigen3-dev libdlpack-dev python3 git pkgconf'
      ;;
    pybind11) echo 'pybind11-dev python3-dev python3-numpy' ;;
    packaging) echo 'dpkg-dev file' ;;
    mpi) echo 'libopenmpi-dev? openmpi-bin?' ;;
    repl) echo 'clang-19? clang-tools-19? python3 doxygen?' ;;
    docs) echo 'python3 doxygen' ;;
    benchmarks) echo 'libbenchmark-dev' ;;
    solver_peers) echo 'libboost-dev libceres-dev' ;;
    clang) echo 'clang-19 libomp-19-dev' ;;
    clang_sanitizers) echo 'libclang-rt-19-dev llvm-19' ;; # llvm-symbolizer names the frames
    qemu) echo 'qemu-user' ;;
    aarch64) echo 'g++-aarch64-linux-gnu' ;;
    clang_format) echo 'clang-format-19' ;;
    clang_tidy) echo 'clang-tidy-22|clang-tidy-19 clang-tools-19' ;;
    python) echo 'python3' ;;
    venv) echo 'python3-venv' ;;
    git | mmdebstrap | shellcheck) echo "$1" ;;
  esac
}

list_needs() {
  cat >&2 <<'END'

Tendril needs g++ 12 or clang 19 (or later) with OpenMP, CMake 3.22, Ninja, xsimd 8, Abseil, OpenBLAS,
libzip, nlohmann-json and, on x86-64, xbyak; oneDNN, MPI and ccache are optional. The examples need zlib and PCRE2, the
tests Catch2, xtensor and Python, and the benchmarks Google Benchmark. On Debian 12 and Ubuntu 24.04
or later, ./dev installs them. Elsewhere, use the system's packages or conda:

  conda env create -f environment.yml && conda activate tendril
END
}

# Many people always have some conda environment active, so look for one of Tendril's packages.
in_conda_environment() {
  [[ -n ${CONDA_PREFIX:-} ]] && compgen -G "$CONDA_PREFIX/conda-meta/xsimd-*.json" >/dev/null
}

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ ^installed ]]
}

is_offered() {
  [[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ [^\(] ]]
}

# first_that TEST ENTRY: prints the first of the entry's packages that passes the test.
first_that() {
  local name names
  IFS='|' read -ra names <<<"${2%\?}"
  for name in "${names[@]}"; do
    if "$1" "$name"; then
      echo "$name"
      return
    fi
  done
  return 1
}

# An optional package that the package lists lack must not cost an update on every command.
is_worth_trying() {
  [[ $1 != *\? ]] || ! compgen -G '/var/lib/apt/lists/*_Packages*' >/dev/null ||
    first_that is_offered "$1" >/dev/null
}

apt_get() {
  local sudo=()
  if [[ $EUID -ne 0 ]]; then
    sudo=(sudo)
  fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "$@" >/dev/null
}

# need GROUP...: installs the groups' missing packages. Where it cannot, it goes on: they may be
# there by other means, and CMake names whatever is not.
need() {
  if in_conda_environment || ! command -v apt-get >/dev/null; then
    return
  fi
  local group entry entries package missing=() offered=()
  for group in "$@"; do
    read -ra entries <<<"$(packages "$group" | tr '\n' ' ')"
    for entry in "${entries[@]}"; do
      if ! first_that is_installed "$entry" >/dev/null && is_worth_trying "$entry"; then
        missing+=("$entry")
      fi
    done
  done
  if [[ ${#missing[@]} -eq 0 ]]; then
    return
  fi

  local names=("${missing[@]%\?}")
  if [[ $EUID -ne 0 ]] && ! command -v sudo >/dev/null; then
    echo "dev: without root or sudo, these packages cannot be installed: ${names[*]}" >&2
    return
  fi
  echo "dev: installing ${names[*]}" >&2
  apt_get update || echo "dev: apt-get update failed; using the package lists at hand" >&2
  for entry in "${missing[@]}"; do
    if package=$(first_that is_offered "$entry"); then
      offered+=("$package")
    elif [[ $entry != *\? ]]; then
      echo "dev: this system does not offer $entry" >&2
    fi
  done
  if [[ ${#offered[@]} -gt 0 ]] && ! apt_get install -y --no-install-recommends "${offered[@]}"; then
    echo "dev: could not install ${offered[*]}; trying without" >&2
  fi
}

# python_environment FOLDER REQUIREMENTS: makes the folder a virtual environment that meets them.
python_environment() {
  if cmp -s "$2" "$1/requirements.txt"; then
    return
  fi
  need venv
  echo "dev: installing $(paste -sd ' ' "$2") in $1" >&2
  python3 -m venv --clear "$1" &&
    "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2" >&2 &&
    cp "$2" "$1/requirements.txt"
}
