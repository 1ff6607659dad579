// From tensors to raw arrays. Nothing here is an op, so a transform that is running sees none of
// it.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <tendril/detail/raw_trees.hpp>

#include "base/fail.hpp"
#include "core/external.hpp"
#include "core/tracer.hpp"
#include "core/transfer.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::detail {
namespace {

std::string subject(std::string_view op, std::string_view path) {
  return path.empty() ? std::string(op) : concatenate(op, ": at ", path);
}

Tensor dense_copy(std::string_view op, const Tensor& array, DType dtype) {
  Tensor copy = allocate(op, sizes_of(header_of(array)), dtype);
  cpu::copy(view_of(copy), view_of(array));
  return copy;
}

/// How many binary digits a dtype has for a number's magnitude.
int digits_of(DType dtype) {
  switch (dtype) {
    case bool_:
      return 1;
    case float16:
      return 11;
    case bfloat16:
      return 8;
    case float32:
      return std::numeric_limits<float>::digits;
    case float64:
      return std::numeric_limits<double>::digits;
    default:
      return static_cast<int>(8 * itemsize(dtype)) - (is_signed_integer(dtype) ? 1 : 0);
  }
}

bool holds_every_value(DType dtype, DType integers) {
  const bool has_sign = is_floating(dtype) || is_signed_integer(dtype);
  return digits_of(dtype) >= digits_of(integers) && (has_sign || !is_signed_integer(integers));
}

bool holds_exactly(DType dtype, bool negative, std::uint64_t magnitude) {
  constexpr std::uint64_t kLargestFloat16 = 65504;
  const auto width = [](std::uint64_t bits) { return 64 - std::countl_zero(bits); };
  if (is_floating(dtype)) {
    return width(magnitude) - std::countr_zero(magnitude) <= digits_of(dtype) &&
           (dtype != float16 || magnitude <= kLargestFloat16);
  }
  return negative ? is_signed_integer(dtype) && width(magnitude - 1) <= digits_of(dtype)
                  : width(magnitude) <= digits_of(dtype);
}

void require_exact(std::string_view op, std::string_view path, const Tensor& integers,
                   DType dtype) {
  if (holds_every_value(dtype, integers.dtype())) {
    return;
  }
  const Tensor wide = dense_copy(op, integers, uint64);
  const bool is_signed = is_signed_integer(integers.dtype());
  const std::span values(elements_of<std::uint64_t>(wide), static_cast<std::size_t>(wide.size()));
  for (const std::uint64_t bits : values) {
    const bool negative = is_signed && static_cast<std::int64_t>(bits) < 0;
    const std::uint64_t magnitude = negative ? 0 - bits : bits;
    if (!holds_exactly(dtype, negative, magnitude)) {
      fail<ValueError>(subject(op, path), ": the ", integers.dtype(), " value ",
                       negative ? "-" : "", magnitude, " would change in a raw array of ", dtype,
                       "; name a wider type, as in eager_function<R>, or convert with astype");
    }
  }
}

/// Whether a floating dtype holds every value of another.
bool holds_floating(DType dtype, DType other) { return result_type(dtype, other) == dtype; }

void require_no_overflow(std::string_view op, std::string_view path, const Tensor& before,
                         const Tensor& after) {
  const std::vector<double> wide = before.to_vector<double>();
  const std::vector<double> narrow = after.to_vector<double>();
  for (std::size_t i = 0; i < wide.size(); ++i) {
    if (std::isinf(narrow[i]) && !std::isinf(wide[i])) {
      fail<ValueError>(subject(op, path), ": the ", before.dtype(), " value ", wide[i],
                       " would be infinite in a raw array of ", after.dtype(),
                       "; name a wider type, as in eager_function<R>, or convert with astype");
    }
  }
}

}  // namespace

Tensor exactly_converted(std::string_view op, std::string_view path, const Tensor& tensor,
                         std::optional<DType> dtype, std::optional<DType> given) {
  Tensor host = transfer(concrete(op, tensor), tendril::cpu);
  if (!dtype || *dtype == host.dtype()) {
    return host;
  }
  if (is_complex(std::max(host.dtype(), *dtype))) {
    if (result_type(host.dtype(), *dtype) != *dtype) {
      fail<DTypeError>(subject(op, path), ": a raw array of ", *dtype, " cannot hold ",
                       host.dtype(),
                       "; name a wider type, as in eager_function<R>, or convert with astype");
    }
    return concrete(op, host.astype(*dtype));
  }
  if (!is_floating(host.dtype())) {
    require_exact(op, path, host, *dtype);
  } else if (!is_floating(*dtype)) {
    fail<DTypeError>(subject(op, path), ": a tensor of ", host.dtype(),
                     " cannot become a raw array of ", *dtype,
                     "; name a floating type, as in eager_function<R>, or convert with astype");
  } else if (!holds_floating(*dtype, host.dtype())) {
    if (given && is_floating(*given) && !holds_floating(*dtype, *given)) {
      fail<DTypeError>(subject(op, path), ": the arguments have the precision of ", *given,
                       ", which a raw array of ", *dtype,
                       " would lose; name a wider type, as in eager_function<R>");
    }
    Tensor rounded = dense_copy(op, host, *dtype);
    require_no_overflow(op, path, host, rounded);
    return rounded;
  }
  return dense_copy(op, host, *dtype);
}

void throw_at(std::string_view op, std::string_view path, const ShapeError& error) {
  fail<ShapeError>(subject(op, path), ": ", error.what());
}

void throw_shape_does_not_fit(const Tensor& tensor, std::string_view target) {
  fail<ShapeError>("shape ", tensor.shape(), " does not fit ", target,
                   "; reshape the tensor or name another type, as in eager_function<R>");
}

void write_elements(const Tensor& tensor, void* to, const Shape& strides) {
  const Tensor host = transfer(concrete("make", tensor), tendril::cpu);
  // The view tells whether the destination is dense, which makes the copy quicker.
  const Tensor destination = wrap_external(to, host.dtype(), host.shape(), strides, nullptr,
                                           {.op = "make", .valid_bools = true});
  cpu::copy(view_of(destination), view_of(host));
}

Tensor exportable(std::string_view op, Tensor tensor, Consumer consumer) {
  const Tensor& array = concrete(op, tensor);
  if (array.device() != tendril::cpu) {
    fail<DeviceError>(op, ": the tensor is on ", array.device(), "; move it with to(cpu) first");
  }
  const ArrayHeader& header = array_of(array);
  const bool steps_forward = std::ranges::all_of(Sizes(header.strides(), header.rank),
                                                 [](std::int64_t stride) { return stride > 0; });
  const bool is_safe = consumer == Consumer::only_reads ? !is_borrowed(array)
                                                        : !is_tracer(tensor) && is_reusable(header);
  tensor = steps_forward && is_safe ? array : dense_copy(op, array, array.dtype());
  return tensor;
}

RawView export_view(const Tensor& array) {
  auto kept = std::make_shared<const Tensor>(array);
  const ArrayHeader& header = array_of(*kept);
  return {header.data(), sizes_of(header), Sizes(header.strides(), header.rank), std::move(kept)};
}

}  // namespace tendril::detail
