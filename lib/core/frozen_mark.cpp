#include "core/frozen_mark.hpp"

#include "core/array.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {
namespace {

bool needs_mark(const Tensor& gradient) {
  return gradient.defined() && has_derivative(gradient.dtype()) &&
         !header_of(gradient).has(Header::kMayBeFrozen);
}

}  // namespace

void mark_tracer_as_frozen(const Tensor& gradient) {
  if (needs_mark(gradient) && is_tracer(gradient)) {
    header_of(gradient).flags |= Header::kMayBeFrozen;
  }
}

Tensor with_frozen_mark(Tensor gradient) {
  if (!needs_mark(gradient)) {
    return gradient;
  }
  if (!is_tracer(gradient) && !is_sole_owner(header_of(gradient))) {
    // The other owners must not see the mark.
    const ArrayHeader& array = array_of(gradient);
    gradient = make_view(gradient, sizes_of(array), {array.strides(), array.rank});
  }
  header_of(gradient).flags |= Header::kMayBeFrozen;
  return gradient;
}

}  // namespace tendril::detail
