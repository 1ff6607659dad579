// Ops that keep a tensor's values and change how or where they are stored.

#include "ops/conversion.hpp"

#include "core/recipe.hpp"
#include "core/transfer.hpp"
#include "cpu/layout/copy.hpp"
#include "lowering/rules.hpp"
#include "ops/complex/parts.hpp"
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

template <DType To>
void infer_conversion(const Call& call, std::span<Spec> outputs) {
  infer_like_input(call, outputs);
  outputs[0].dtype = To;
}

constexpr Primitive kAstype{
    .name = "astype",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          infer_like_input(call, outputs);
          outputs[0].dtype = call.attributes.as<AstypeAttributes>().dtype;
        },
    .kernel = copy_kernel,
    .shortcut =
        [](const Call& call) {
          const bool widens = array_of(call[0]).origin != Origin::data &&
                              call.attributes.as<AstypeAttributes>().dtype == float64;
          return widens ? exact_value(call[0]) : Tensor();
        },
    .jvp = backend::linear_jvp,
    .vjp = conversion_vjp,
    .batch = backend::broadcasting_batch,
    .kind = PrimitiveKind::conversion,
    .lower = lowering::lower_astype,
};

// The next two are astype to a profiler and to a device, which never see more than that.

constexpr Primitive kFloat32Constant{
    .name = "astype",
    .infer = infer_conversion<float32>,
    .shortcut =
        [](const Call& call) {
          const ChainScope untraced(nullptr);
          Tensor constant = call[0].astype(float32);
          attach_recipe({kAstype, call.inputs, AstypeAttributes{float64}}, {&constant, 1});
          return constant;
        },
    .jvp = backend::linear_jvp,
    .vjp = conversion_vjp,
    .batch = backend::broadcasting_batch,
};

/// Whether all elements are whole numbers that float32 can count to, as after a loop of `+= 1`.
bool holds_counts(const Tensor& x) {
  return static_cast<bool>(all((trunc(x) == x) & (abs(x) < 0x1p24)));
}

constexpr Primitive kPromotion{
    .name = "astype",
    .infer = infer_conversion<float64>,
    .shortcut =
        [](const Call& call) {
          const ChainScope untraced(nullptr);
          if (array_of(call[0]).origin == Origin::rounded && !holds_counts(call[0])) {
            fail<DTypeError>(
                call.attributes.as<PromotionAttributes>().op, ": float64 meets a tensor of shape ",
                call[0].shape(),
                " that is float32 only by default, and whose float64 value is no longer known; "
                "make its constants with a dtype, as in zeros(shape, float64), or under "
                "DefaultDtype(float64), or accept its float32 digits with astype(float64)");
          }
          return call[0].astype(float64);
        },
    .jvp = backend::linear_jvp,
    .vjp = conversion_vjp,
    .batch = backend::broadcasting_batch,
};

struct RangeAttributes {
  std::string_view op;
  DType dtype;
  std::string_view remedy;
  bool operator==(const RangeAttributes&) const = default;
};

constexpr Primitive kWithinRange{
    .name = "within_range",
    .infer = infer_like_input,
    .shortcut =
        [](const Call& call) {
          const auto& range = call.attributes.as<RangeAttributes>();
          check_all_fit(range.op, call[0], range.dtype, range.remedy);
          return call[0];
        },
    .batch = backend::broadcasting_batch,
    .piecewise_constant = true,
};

constexpr Primitive kContiguous{
    .name = "contiguous",
    .infer = infer_like_input,
    .kernel = copy_kernel,
    .shortcut = [](const Call& call) { return backend::is_dense(call[0]) ? call[0] : Tensor(); },
    .jvp = backend::linear_jvp,
    .vjp = conversion_vjp,
    .batch = backend::broadcasting_batch,
    .lower = lowering::lower_identity,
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

const Primitive& astype_primitive() { return kAstype; }
const Primitive& float32_constant_primitive() { return kFloat32Constant; }
const Primitive& promotion_primitive() { return kPromotion; }

Tensor float32_constant(const Tensor& x) { return dispatch(kFloat32Constant, {x}); }

Tensor promoted(std::string_view op, const Tensor& x, DType dtype) {
  const DType own = checked(op, x).dtype;
  if (own != dtype && is_complex(std::max(own, dtype))) {
    return convert_complex(op, x, dtype,
                           [op](const Tensor& part, DType to) { return promoted(op, part, to); });
  }
  if (dtype == float32 && !is_floating(own)) {
    return float32_constant(x);
  }
  if (dtype == float64 && own == float32 && !is_data(x)) {
    return dispatch(kPromotion, {x}, PromotionAttributes{op});
  }
  return x.astype(dtype);
}

Tensor within_range(std::string_view op, const Tensor& x, DType dtype, std::string_view remedy) {
  return tendril::result_type(x.dtype(), dtype) == dtype
             ? x
             : dispatch(kWithinRange, {x}, RangeAttributes{op, dtype, remedy});
}

}  // namespace detail

using namespace detail;

Tensor Tensor::astype(DType dtype) const {
  if (header("astype").dtype == dtype) {
    return *this;
  }
  if (is_complex(std::max(header_->dtype, dtype))) {
    return convert_complex("astype", *this, dtype, tendril::astype);
  }
  return dispatch(kAstype, {*this}, AstypeAttributes{dtype});
}

Tensor astype(const Tensor& x, DType dtype) { return x.astype(dtype); }

Tensor Tensor::to(Device device) const {
  return header("to").device == device ? *this : dispatch(kTo, {*this}, ToAttributes{device});
}

Tensor contiguous(const Tensor& x) { return dispatch(kContiguous, {x}); }

}  // namespace tendril
