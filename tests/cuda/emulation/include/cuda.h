#pragma once

// The part of CUDA's driver that lib/cuda uses. Names and signatures are CUDA's.

#pragma GCC visibility push(default)
extern "C" {

enum CUresult {
  CUDA_SUCCESS,
  CUDA_ERROR_INVALID_VALUE,
  CUDA_ERROR_INVALID_IMAGE,
  CUDA_ERROR_NOT_FOUND
};
using CUmodule = struct CUmod_st*;
using CUfunction = struct CUfunc_st*;
using CUstream = struct CUstream_st*;

CUresult cuGetErrorName(CUresult error, const char** name);
CUresult cuModuleLoadData(CUmodule* module, const void* image);
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name);
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra);
}
#pragma GCC visibility pop
