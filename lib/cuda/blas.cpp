#include "cuda/blas.hpp"

#include <new>

#include <cublas_v2.h>

#include "base/fail.hpp"

namespace tendril::detail::gpu {
namespace {

/// What the manual recommends for Hopper, and more than it does for earlier GPUs.
constexpr std::int64_t kWorkspaceBytes = std::int64_t{32} << 20;

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) {
    throw std::bad_alloc();
  }
  if (status != CUBLAS_STATUS_SUCCESS) {
    fail<DeviceError>("cuda: ", action, " failed with ", cublasGetStatusName(status));
  }
}

cudaDataType_t data_type(DType dtype) {
  switch (dtype) {
    case float16:
      return CUDA_R_16F;
    case bfloat16:
      return CUDA_R_16BF;
    case float32:
      return CUDA_R_32F;
    default:
      return CUDA_R_64F;
  }
}

}  // namespace

Blas::Blas(Stream& stream) : stream_(stream), workspace_(stream, kWorkspaceBytes) {
  check(cublasCreate(&handle_), "cublasCreate");
  check(cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "cublasSetMathMode");
}

void Blas::multiply(const Products& products) {
  stream_.submit([this, products](cudaStream_t stream) { issue(products, stream); });
}

void Blas::issue(const Products& products, cudaStream_t stream) {
  if (stream != current_) {
    // In this order, because setting the stream forgets the workspace.
    check(cublasSetStream(handle_, stream), "cublasSetStream");
    check(cublasSetWorkspace(handle_, workspace_.get(), kWorkspaceBytes), "cublasSetWorkspace");
    current_ = stream;
  }
  const auto& [dtype, count, rows, depth, columns, a, b, out] = products;
  constexpr float kSingle[] = {0, 1};
  constexpr double kDouble[] = {0, 1};
  const bool is_double = dtype == float64;
  const void* zero = is_double ? static_cast<const void*>(&kDouble[0]) : &kSingle[0];
  const void* one = is_double ? static_cast<const void*>(&kDouble[1]) : &kSingle[1];
  const cublasComputeType_t compute = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  const cudaDataType_t type = data_type(dtype);

  // cuBLAS is column-major, so it sees each row-major matrix transposed: out' = b' a'.
  const cublasOperation_t read_a = a.column_major ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t read_b = b.column_major ? CUBLAS_OP_T : CUBLAS_OP_N;
  if (count == 1) {
    check(cublasGemmEx_64(handle_, read_b, read_a, columns, rows, depth, one, b.data, type,
                          b.leading, a.data, type, a.leading, zero, out, type, columns, compute,
                          CUBLAS_GEMM_DEFAULT),
          "cublasGemmEx");
  } else {
    check(cublasGemmStridedBatchedEx_64(handle_, read_b, read_a, columns, rows, depth, one, b.data,
                                        type, b.leading, b.step, a.data, type, a.leading, a.step,
                                        zero, out, type, columns, rows * columns, count, compute,
                                        CUBLAS_GEMM_DEFAULT),
          "cublasGemmStridedBatchedEx");
  }
}

}  // namespace tendril::detail::gpu
