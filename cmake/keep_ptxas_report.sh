#!/usr/bin/env bash
# keep_ptxas_report.sh REPORT COMMAND...: runs nvcc, and keeps in REPORT what it says of each
# kernel's registers and memory. Only its warnings and errors are shown.
set -uo pipefail
report=$1
"${@:2}" >"$report" 2>&1
status=$?
grep -v -e '^ptxas info' -e 'bytes stack frame' "$report" >&2
exit "$status"
