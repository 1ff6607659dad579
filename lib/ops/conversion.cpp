// Ops that keep a tensor's values and change how or where they are stored.

#include "core/transfer.hpp"
#include "cpu/copy.hpp"
#include "ops/family.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::AstypeAttributes;

struct ToAttributes {
  Device device;
  bool operator==(const ToAttributes&) const = default;
};

void copy_kernel(const Call& call, std::span<Tensor> outputs) {
  cpu::copy(view_of(outputs[0]), view_of(call[0]));
}

void conversion_vjp(Backward& rule) {
  const Spec input = rule.input_spec(0);
  rule.add_cotangent(0, rule.cotangent().astype(input.dtype).to(input.device));
}

constexpr Primitive kAstype{
    .name = "astype",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          outputs[0].dtype = call.attributes.as<AstypeAttributes>().dtype;
        },
    .kernel = copy_kernel,
    .jvp = backend::linear_jvp,
    .vjp = conversion_vjp,
    .batch = backend::broadcasting_batch,
};

constexpr Primitive kContiguous{
    .name = "contiguous",
    .infer = infer_like_input,
    .kernel = copy_kernel,
    .shortcut = [](const Call& call) { return backend::is_dense(call[0]) ? call[0] : Tensor(); },
    .jvp = backend::linear_jvp,
    .vjp = conversion_vjp,
    .batch = backend::broadcasting_batch,
};

constexpr Primitive kTo{
    .name = "to",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          outputs[0].device = call.attributes.as<ToAttributes>().device;
        },
    .shortcut =
        [](const Call& call) {
          return transfer(call[0], call.attributes.as<ToAttributes>().device);
        },
    .jvp = backend::linear_jvp,
    .vjp = conversion_vjp,
    .batch = backend::broadcasting_batch,
};

}  // namespace

PrimitiveList conversion_primitives() { return list_primitives<kAstype, kContiguous, kTo>(); }

}  // namespace detail

using namespace detail;

Tensor Tensor::astype(DType dtype) const {
  if (header("astype").dtype == dtype) {
    return *this;
  }
  return dispatch(kAstype, {*this}, AstypeAttributes{dtype});
}

Tensor astype(const Tensor& x, DType dtype) { return x.astype(dtype); }

Tensor Tensor::to(Device device) const {
  return header("to").device == device ? *this : dispatch(kTo, {*this}, ToAttributes{device});
}

Tensor contiguous(const Tensor& x) { return dispatch(kContiguous, {x}); }

}  // namespace tendril
