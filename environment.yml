# conda env create -f environment.yml && conda activate tendril
name: tendril
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake>=3.22
  - ninja
  - ccache
  - git
  - pkg-config
  - libabseil
  - openblas=*=openmp*
  - onednn=3.*=omp*
  - openmpi
  - libzip
  - nlohmann_json
  - xbyak
  - zlib
  - pcre2
  # xtensor accepts only this xsimd, so the two move together.
  - xsimd=13.2
  - xtensor=0.27
  - eigen
  - dlpack
  - catch2=3
  - benchmark
  - python>=3.11
  - numpy
  - pybind11
