#!/usr/bin/env bash
# The entry point of the GPU bundle, in which it is called `run`.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)

# Only Tendril's programs see the bundled libraries. Python has its own.
start() {
  local toolkit=${CUDA_HOME:-/usr/local/cuda}/lib64
  LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:$toolkit \
    exec "$here/bin/$1" "${@:2}"
}

# The three parts have nine and a half minutes between them. The status is 1 if any fails.
report() {
  local status=0
  part() {
    local began=$SECONDS outcome=passed
    printf '\n## %s\n\n' "$2"
    timeout --kill-after=5 "$1" "$here/run" "${@:2}" 2>&1 || {
      (($? == 124)) && outcome="ran out of time" || outcome=failed
      status=1
    }
    printf '\nThis part %s, after %d seconds.\n' "$outcome" $((SECONDS - began))
  }
  echo "# Tendril on $(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>&1)"
  part 240 tests
  part 30 example --epochs=1
  part 300 benchmarks "$@"
  return $status
}

case ${1:-} in
  report) report "${@:2}" ;;
  tests) TENDRIL_REQUIRE_GPU=1 TENDRIL_TEST_FILES=$here/tests start gpu_tests "${@:2}" ;;
  benchmarks) exec "${PYTHON:-python3}" "$here/beside_pytorch.py" --launcher "$here/run" "${@:2}" ;;
  workloads) start gpu_workloads "${@:2}" ;;
  example) start fashion_mnist --generated --device=cuda "${@:2}" ;;
  *)
    cat >&2 <<'END'
Usage: run COMMAND [ARGUMENT...]

  report         the three below, within ten minutes; the arguments go to the benchmarks
  tests          Tendril's CUDA tests; the arguments go to Catch2
  benchmarks     timings beside PyTorch, with the targets; see --help
  example        train an MLP on generated data

Environment:
  CUDA_HOME      the toolkit, if it is not /usr/local/cuda
  PYTHON         a Python that has PyTorch (default: python3)
END
    exit 2
    ;;
esac
