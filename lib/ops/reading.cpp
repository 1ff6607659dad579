// Reading the elements of a tensor from C++.

#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/reduction.hpp>
#include <tendril/tensor.hpp>

#include "base/fail.hpp"
#include "core/tracer.hpp"
#include "core/transfer.hpp"
#include "cpu/layout/copy.hpp"
#include "ops/conversion.hpp"
#include "ops/operands.hpp"

namespace tendril {

void detail::read(std::string_view op, const Tensor& tensor, void* to, DType dtype,
                  std::size_t count) {
  const Tensor& array = concrete(op, tensor);
  if (static_cast<std::size_t>(array.size()) != count) {
    fail<ShapeError>(op, ": shape ", array.shape(), " has ", array.size(), " elements, not ", count,
                     op == "copy_to" ? "; resize the destination"
                                     : "; index the tensor, or reduce it with sum, all or any");
  }
  Tensor host = dense_host_array(transfer(array, tendril::cpu));
  if (is_complex(std::max(host.dtype(), dtype))) {
    const ChainScope untraced(nullptr);
    host = promoted(op, host, dtype);
  }
  check_all_fit(op, host, dtype, "read it as a wider type, or convert the tensor with astype");
  if (count > 0) {
    cpu::convert(to, dtype, array_of(host).data(), host.dtype(), host.size());
  }
}

bool detail::identical_values(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) {
    return a.defined() == b.defined();
  }
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         static_cast<bool>(all(a == b.to(a.device())));
}

Tensor::operator bool() const {
  if (defined() && !detail::is_concrete(detail::settled("bool", *this))) {
    const detail::TracerKind& kind = detail::unreadable_kind(*this);
    detail::fail<TransformError>("bool: a tensor of shape ", shape(), " is traced by ",
                                 kind.transform,
                                 " and has no single value to read; write &, | and ~ in place of "
                                 "&&, || and !, or ",
                                 kind.remedy);
  }
  bool value = false;
  detail::read("bool", *this, &value, bool_, 1);
  return value;
}

}  // namespace tendril
