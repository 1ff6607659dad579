// Plain stand-ins for cuBLAS, CUB and the half types, written from their documentation.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include <cub/device/device_radix_sort.cuh>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "machine.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier)

float __half2float(__half half) {
  const int exponent = (half.bits >> 10) & 0x1f;
  const auto fraction = static_cast<float>(half.bits & 0x3ff);
  const float magnitude = exponent == 0x1f ? (fraction == 0 ? INFINITY : NAN)
                          : exponent == 0  ? std::ldexp(fraction, -24)
                                           : std::ldexp(fraction + 1024, exponent - 25);
  return (half.bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// As on a GPU, every NaN becomes the same one.
__half __float2half_rn(float value) {
  if (std::isnan(value)) {
    return {0x7fff};
  }
  const float magnitude = std::min(std::abs(value), 65536.0F);
  const int exponent = magnitude < 0x1p-14F ? -14 : std::ilogb(magnitude);
  // A fraction that rounds up to 2048 carries into the exponent.
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  const int sign = std::signbit(value) ? 0x8000 : 0;
  return {static_cast<unsigned short>(sign | (((exponent + 14) << 10) + steps))};
}

float __bfloat162float(__nv_bfloat16 half) {
  return std::bit_cast<float>(std::uint32_t{half.bits} << 16);
}

__nv_bfloat16 __float2bfloat16_rn(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rest = bits & 0xffff;
  const bool rounds_up = rest > 0x8000 || (rest == 0x8000 && (bits & 0x1'0000) != 0);
  return {static_cast<unsigned short>(std::isnan(value) ? 0x7fff : (bits >> 16) + rounds_up)};
}

// NOLINTEND(bugprone-reserved-identifier)

struct cublasContext {
  cudaStream_t stream = nullptr;
};

namespace {

using emulation::is_device_memory;

/// Column-major matrices of `rows` by `columns`, as they are stored.
struct Stored {
  const void* data;
  cudaDataType_t type;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;
  std::int64_t stride;

  std::int64_t offset(std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    return matrix * stride + column * leading + row;
  }

  bool is_valid(std::int64_t count) const {
    const std::int64_t bytes = type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
    return leading >= std::max<std::int64_t>(rows, 1) && stride >= 0 &&
           is_device_memory(data, (offset(count - 1, rows - 1, columns - 1) + 1) * bytes);
  }

  double at(std::int64_t index) const {
    switch (type) {
      case CUDA_R_16F:
        return __half2float(static_cast<const __half*>(data)[index]);
      case CUDA_R_16BF:
        return __bfloat162float(static_cast<const __nv_bfloat16*>(data)[index]);
      case CUDA_R_32F:
        return static_cast<const float*>(data)[index];
      default:
        return static_cast<const double*>(data)[index];
    }
  }

  /// One matrix's rows, or else its columns, end to end.
  std::vector<double> lines(std::int64_t matrix, bool by_row) const {
    std::vector<double> all;
    all.reserve(rows * columns);
    for (std::int64_t line = 0; line < (by_row ? rows : columns); ++line) {
      for (std::int64_t step = 0; step < (by_row ? columns : rows); ++step) {
        all.push_back(at(by_row ? offset(matrix, line, step) : offset(matrix, step, line)));
      }
    }
    return all;
  }
};

void store(void* data, cudaDataType_t type, std::int64_t index, double value) {
  const auto single = static_cast<float>(value);
  if (type == CUDA_R_16F) {
    static_cast<__half*>(data)[index] = __float2half_rn(single);
  } else if (type == CUDA_R_16BF) {
    static_cast<__nv_bfloat16*>(data)[index] = __float2bfloat16_rn(single);
  } else if (type == CUDA_R_32F) {
    static_cast<float*>(data)[index] = single;
  } else {
    static_cast<double*>(data)[index] = value;
  }
}

}  // namespace

const char* cublasGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED"
                                               : "CUBLAS_STATUS_INVALID_VALUE";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t /*handle*/, void* workspace, std::size_t bytes) {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0;
  return is_aligned && is_device_memory(workspace, bytes) ? CUBLAS_STATUS_SUCCESS
                                                          : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}

/// c = alpha op(a) op(b) + beta c, where op(a) is m by k and op(b) is k by n.
cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, std::int64_t m,
    std::int64_t n, std::int64_t k, const void* alpha, const void* a, cudaDataType_t a_type,
    std::int64_t lda, long long stride_a, const void* b, cudaDataType_t b_type, std::int64_t ldb,
    long long stride_b, const void* beta, void* c, cudaDataType_t c_type, std::int64_t ldc,
    long long stride_c, std::int64_t count, cublasComputeType_t compute,
    cublasGemmAlgo_t /*algo*/) {
  const bool is_double = compute == CUBLAS_COMPUTE_64F;
  if (a_type != c_type || b_type != c_type || is_double != (c_type == CUDA_R_64F)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const bool plain_a = transa == CUBLAS_OP_N;
  const bool plain_b = transb == CUBLAS_OP_N;
  const Stored left{a, a_type, plain_a ? m : k, plain_a ? k : m, lda, stride_a};
  const Stored right{b, b_type, plain_b ? k : n, plain_b ? n : k, ldb, stride_b};
  const Stored out{c, c_type, m, n, ldc, stride_c};
  if (std::min({m, n, k, count}) <= 0 || !left.is_valid(count) || !right.is_valid(count) ||
      !out.is_valid(count)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  // The two numbers have the type that is computed in, and are read before the call returns.
  const auto number = [&](const void* at) -> double {
    return is_double ? *static_cast<const double*>(at) : *static_cast<const float*>(at);
  };
  const auto multiply = [=, scale = number(alpha), keep = number(beta)] {
    for (std::int64_t matrix = 0; matrix < count; ++matrix) {
      const std::vector<double> rows = left.lines(matrix, plain_a);
      const std::vector<double> columns = right.lines(matrix, !plain_b);
      for (std::int64_t j = 0; j < n; ++j) {
        for (std::int64_t i = 0; i < m; ++i) {
          const double dot =
              std::transform_reduce(&rows[i * k], &rows[i * k] + k, &columns[j * k], 0.0);
          const std::int64_t place = out.offset(matrix, i, j);
          store(c, c_type, place, scale * dot + (keep == 0 ? 0 : keep * out.at(place)));
        }
      }
    }
  };
  return emulation::enqueue_computation(handle->stream, multiply) == cudaSuccess
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_INVALID_VALUE;
}

cudaError_t cub::DeviceRadixSort::SortPairs(void* workspace, std::size_t& workspace_bytes,
                                            const std::uint64_t* keys_in, std::uint64_t* keys_out,
                                            const std::int64_t* values_in, std::int64_t* values_out,
                                            std::int64_t count, int begin_bit, int end_bit,
                                            cudaStream_t stream) {
  const std::size_t bytes = count * sizeof(std::uint64_t);
  if (workspace == nullptr) {
    workspace_bytes = bytes;
    return cudaSuccess;
  }
  std::array<const void*, 5> arrays{workspace, keys_in, keys_out, values_in, values_out};
  std::ranges::sort(arrays);
  if (workspace_bytes < bytes || begin_bit < 0 || begin_bit >= end_bit || end_bit > 64 ||
      std::ranges::adjacent_find(arrays) != arrays.end() ||
      !std::ranges::all_of(arrays, [&](const void* at) { return is_device_memory(at, bytes); })) {
    return cudaErrorInvalidValue;
  }
  return emulation::enqueue_computation(stream, [=] {
    const std::span order(static_cast<std::int64_t*>(workspace), count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int64_t item) {
      return keys_in[item] << (64 - end_bit) >> (64 - end_bit + begin_bit);
    });
    for (std::int64_t rank = 0; rank < count; ++rank) {
      keys_out[rank] = keys_in[order[rank]];
      values_out[rank] = values_in[order[rank]];
    }
  });
}
