cmake_minimum_required(VERSION 3.22)
project(solver_peers CXX)

set(CMAKE_CXX_STANDARD 20)
add_compile_options(-ffp-contract=fast)
include_directories(../../solvers)

find_package(Boost CONFIG REQUIRED)
add_executable(odeint odeint.cpp)
target_link_libraries(odeint PRIVATE Boost::headers)
target_compile_options(odeint PRIVATE -march=native)

# Eigen's alignment must be that of the packaged library, so this has no -march=native.
find_package(Ceres CONFIG REQUIRED)
add_executable(ceres_nist ceres_nist.cpp)
target_link_libraries(ceres_nist PRIVATE Ceres::ceres)
