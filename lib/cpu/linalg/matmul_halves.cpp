// Chooses which operand of a product stays in half precision. Widening a matrix takes longer than
// multiplying a few rows by it, so the kernels read the larger operand as it is.

#include "cpu/linalg/matmul_halves.hpp"

#include <cstdint>
#include <optional>

#include "cpu/linalg/matmul.hpp"
#include "cpu/linalg/matmul_bfloat16.hpp"
#include "cpu/linalg/packed.hpp"

namespace tendril::detail::cpu {
namespace {

// A matrix up to this size is widened within the cache.
constexpr std::int64_t kCachedElements = 16384;
// From this many rows on, widening is a small part of the work, and the libraries may do the rest.
constexpr std::int64_t kManyRows = 1024;

/// Whether the matrices of `operand`, each of which meets `uses` rows or columns of the other
/// operand, are best read as they are.
bool stays_narrow(const ArrayView& operand, std::int64_t uses) {
  const int last = operand.rank - 1;
  return operand.dtype != float32 && uses < kManyRows &&
         operand.shape[last] * operand.shape[last - 1] > kCachedElements &&
         (operand.strides[last] == 1 || operand.strides[last - 1] == 1);
}

/// An array, or its copy in float32.
class Widened {
 public:
  explicit Widened(const ArrayView& array)
      : view_(array.dtype == float32 ? array : copy_.emplace(array, float32).filled()) {}

  const ArrayView& view() const { return view_; }

 private:
  std::optional<Packed> copy_;
  ArrayView view_;
};

void multiply_into_float32(const ArrayView& out, const ArrayView& a, const ArrayView& b) {
  const std::int64_t m = out.shape[out.rank - 2];
  const std::int64_t n = out.shape[out.rank - 1];
  if (a.dtype == bfloat16 && b.dtype == bfloat16 && multiply_bfloat16_in_library(out, a, b)) {
    return;
  }
  if (m > 8 * n && stays_narrow(a, n)) {
    // (a b)ᵀ = bᵀ aᵀ
    const Factor transposed_out(out, true);
    const Packed result(transposed_out.view(), float32);
    multiply_by_halves(result.view(), Widened(Factor(b, true).view()).view(),
                       Factor(a, true).view());
    copy(transposed_out.view(), result.view());
  } else if (stays_narrow(b, m)) {
    multiply_by_halves(out, Widened(a).view(), b);
  } else {
    matmul(out, Widened(a).view(), Widened(b).view());
  }
}

}  // namespace

void matmul_with_halves(const ArrayView& out, const ArrayView& a, const ArrayView& b) {
  if (out.dtype == float32) {
    multiply_into_float32(out, a, b);
    return;
  }
  const Packed sums(out, float32);
  multiply_into_float32(sums.view(), a, b);
  copy(out, sums.view());
}

}  // namespace tendril::detail::cpu
