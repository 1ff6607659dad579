#!/usr/bin/env bash
# A compiler launcher that copies the object from the build in $TENDRIL_OBJECTS where that has it.
set -euo pipefail

previous=
for argument in "$@"; do
  if [[ $previous == -o ]]; then
    object=$argument
  fi
  previous=$argument
done

# One file of the core and one of the kernels are really compiled, to try the flags and paths.
built=$TENDRIL_OBJECTS/CMakeFiles/${object#*CMakeFiles/}
if [[ -f $built && $object != */dispatch.cpp.o && $object != *baseline*/table.cpp.o ]]; then
  exec cp "$built" "$object"
fi
exec "$@"
