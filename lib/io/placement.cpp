#include "io/placement.hpp"

#include <algorithm>

#include <tendril/core.hpp>

#include "core/array.hpp"
#include "core/tracer.hpp"
#include "cpu/layout/copy.hpp"
#include "io/errors.hpp"
#include "io/torch_layout.hpp"

namespace tendril::io::detail {
namespace {

namespace core = tendril::detail;

constexpr std::string_view kOp = "io::load_into";

/// Small enough for a block and its conversion to stay in the cache.
constexpr std::int64_t kBlockElements = 1 << 16;

/// Is given some elements of an entry, and the view of a tensor that corresponds to them.
using VisitBlock = absl::FunctionRef<void(const Tensor& block, const Tensor& part)>;

/// Cuts `whole` into views of at most a block, in row-major order.
void cut(const Tensor& whole, absl::FunctionRef<void(const Tensor& part)> visit) {
  if (whole.size() <= kBlockElements) {
    return visit(whole);
  }
  const std::int64_t rows = whole.shape()[0];
  const std::int64_t step = std::max<std::int64_t>(kBlockElements / (whole.size() / rows), 1);
  for (std::int64_t row = 0; row < rows; row += step) {
    cut(step == 1 ? whole[row] : whole[slice(row, std::min(row + step, rows))], visit);
  }
}

/// `whole` has the shape of the entry.
void for_each_block(Archive& archive, std::size_t entry, const Tensor& whole, VisitBlock visit) {
  const StoredArray array = describe_entry(archive, entry);
  in_entry(archive.names()[entry], [&] {
    archive.stream(entry, [&](ReadBytes read) {
      cut(array.column_major ? transpose(whole) : whole, [&](const Tensor& part) {
        visit(read_array({array.dtype, part.shape(), array.big_endian}, read), part);
      });
    });
  });
}

/// Whether a conversion did no more than round to a floating dtype.
bool keeps_values(const Tensor& before, const Tensor& after) {
  if (before.dtype() == after.dtype() ||
      (is_floating(before.dtype()) &&
       result_type(before.dtype(), after.dtype()) == after.dtype())) {
    return true;
  }
  const Tensor changed =
      has_derivative(after.dtype())
          ? isfinite(before) != isfinite(after)
          : logical_or(after.astype(before.dtype()) != before,
                       (after.astype(float32) < 0) != (before.astype(float32) < 0));
  return !any(changed).item<bool>();
}

}  // namespace

std::optional<Tensor> read_as(Archive& archive, std::size_t entry, const Shape& axes, DType dtype,
                              bool memory_map) {
  const StoredArray array = describe_entry(archive, entry);
  const bool is_rearranged = axes.size() > 2 && !std::ranges::is_sorted(axes);
  if (dtype == array.dtype && (memory_map || !is_rearranged)) {
    return transpose(read_entry(archive, entry), axes);
  }
  // The blocks are written to memory, which no transform could follow.
  const core::ChainScope untraced(nullptr);
  Shape shape;
  for (const std::int64_t axis : axes) {
    shape.push_back(array.shape[axis]);
  }
  const Tensor result = is_rearranged ? core::allocate(kOp, shape, dtype)
                                      : transpose(core::allocate(kOp, array.shape, dtype), axes);
  bool fits = true;
  for_each_block(archive, entry, untransposed(result, axes),
                 [&](const Tensor& block, const Tensor& part) {
                   const Tensor converted = block.astype(dtype);
                   fits = fits && keeps_values(block, converted);
                   core::cpu::copy(core::view_of(part), core::view_of(converted));
                 });
  return fits ? std::optional(result) : std::nullopt;
}

bool entry_equals(Archive& archive, std::size_t entry, const Shape& axes, const Tensor& tensor) {
  if (tensor.shape().size() != axes.size()) {
    return false;
  }
  const core::ChainScope untraced(nullptr);
  const Tensor whole = untransposed(tensor, axes);
  bool is_same = whole.shape() == describe_entry(archive, entry).shape;
  if (is_same) {
    for_each_block(archive, entry, whole, [&](const Tensor& block, const Tensor& part) {
      is_same = is_same && same_bits(block.astype(part.dtype()), part);
    });
  }
  return is_same;
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && a.dtype() == b.dtype() &&
         ElementBytes(core::concrete(kOp, a)).get() == ElementBytes(core::concrete(kOp, b)).get();
}

}  // namespace tendril::io::detail
