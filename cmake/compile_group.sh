#!/usr/bin/env bash
# Usage: compile_group.sh ROOT COMPILER COMMAND...
# A compiler launcher for the groups of Unity.cmake. If the files of a group do not compile
# together, it compiles them one by one and joins the objects, so a clash of names costs only time.
set -euo pipefail

root=$1
compiler=$2
shift 2
group=${!#}
[[ $group == */groups/*_[0-9]*.cpp ]] || exec "$@"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if "$@" 2>"$work/log"; then
  cat "$work/log" >&2
  exit
fi

command=()
while [[ $# -gt 0 ]]; do
  case $1 in
    -o) object=$2 && shift ;;
    -MF) dependencies=$2 && shift ;;
    -c) shift ;;
    *) command+=("$1") ;;
  esac
  shift
done

# The files that the errors name go first, so that a plain mistake is reported soon.
sed -n 's/^#include "\(.*\)"/\1/p' "$group" >"$work/sources"
while read -r source; do
  part=$work/${source//\//_}
  "${command[@]}" -MD -MF "$part.d" -o "$part.o" -c "$root/$source"
done < <(grep -oFf "$work/sources" "$work/log" | cat - "$work/sources" | awk '!seen[$0]++')

"$compiler" -r -nostdlib -o "$object" "$work"/*.o
# As one rule, since CMake reads no more for Make.
echo "$object: $(sed -s '1s/^[^:]*://; s/\\$//' "$work"/*.d | tr '\n' ' ')" >"${dependencies:-/dev/null}"
echo "note: the files of $group were compiled one by one, which is slower, because of a clash:" >&2
grep -m 1 error "$work/log" >&2 || true
