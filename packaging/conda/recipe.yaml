# rattler-build build --recipe packaging/conda
package:
  name: tendril
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    - >-
      cmake -S . -B build -G Ninja ${CMAKE_ARGS} -DCMAKE_BUILD_TYPE=Release
      -DTENDRIL_BUILD_TESTS=OFF -DTENDRIL_BUILD_EXAMPLES=OFF -DTENDRIL_CUDA=OFF -DTENDRIL_MPI=OFF
      -DTENDRIL_WARNINGS_AS_ERRORS=OFF
    - cmake --build build --parallel ${CPU_COUNT} --target tendril
    - cmake --install build

requirements:
  build:
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.22
    - ninja
  host:
    - libabseil
    - libgomp
    - libzip
    - nlohmann_json
    - onednn 3.* omp*
    - openblas * openmp*
    - xsimd 13.2.*
    - if: x86_64
      then: xbyak
  run:
    # Tendril loads it at run time, and this build shares Tendril's threads.
    - libopenblas * openmp*
    - onednn 3.* omp*
  run_exports:
    - ${{ pin_subpackage('tendril', upper_bound='x.x') }}

tests:
  - package_contents:
      include:
        - tendril/tendril.hpp
      lib:
        - tendril
      files:
        - lib/cmake/tendril/tendril-config.cmake

about:
  summary: JAX's transforms for C++, eager, on your own types
  license: Apache-2.0
  license_file: LICENSE
