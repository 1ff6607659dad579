// A check of values is an index that is out of range when it fails, because every transform and
// every device already knows how to report one.

#include <array>

#include <tendril/ops/validation.hpp>

#include "ops/family.hpp"
#include "ops/layout/gather.hpp"

namespace tendril::detail {

Tensor validated(const Tensor& values, const Tensor& invalid, std::string_view complaint) {
  const std::array failed{any(invalid).astype(int64)};
  try {
    return gather(expand_dims(values, 0), failed, {0, complaint});
  } catch (const IndexError&) {
    fail<IndexError>(complaint);
  }
}

}  // namespace tendril::detail
