#include "ops/complex/parts.hpp"

#include "core/evaluate.hpp"
#include "ops/elementwise/family.hpp"

namespace tendril {
namespace detail {
namespace {

Tensor view_in(DType dtype, const Tensor& base, Sizes shape, Sizes strides) {
  Tensor view = make_view(base, shape, strides);
  array_of(view).dtype = dtype;
  return view;
}

Tensor view_as_parts(const Call& call) {
  const ArrayHeader& z = array_of(call[0]);
  Shape strides;
  for (const std::int64_t stride : Sizes(z.strides(), z.rank)) {
    strides.push_back(2 * stride);
  }
  strides.push_back(1);
  return view_in(component_dtype(z.dtype), call[0], joined({sizes_of(z), Shape{2}}), strides);
}

Tensor view_as_complex(const Call& call) {
  const ChainScope untraced(nullptr);
  const Tensor dense = contiguous(call[0]);
  const ArrayHeader& parts = array_of(dense);
  const Sizes shape = sizes_of(parts).first(parts.rank - 1);
  Shape strides;
  for (const std::int64_t stride : Sizes(parts.strides(), shape.size())) {
    strides.push_back(stride / 2);
  }
  return view_in(complex_dtype(parts.dtype), dense, shape, strides);
}

constexpr Primitive kAsParts{
    .name = "as_parts",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape = joined({backend::sizes(call[0]), Shape{2}});
          outputs[0].dtype = component_dtype(call[0].dtype());
        },
    .shortcut = view_as_parts,
    .jvp = backend::linear_jvp,
    .vjp = [](Backward& rule) { rule.add_cotangent(0, from_parts(rule.cotangent())); },
    .batch = backend::broadcasting_batch,
    .kind = PrimitiveKind::pairing,
    .sparse =
        [](Sparse& rule) {
          rule.run();
          rule.mark(expand_dims(rule.pattern(0), -1));
        },
};

constexpr Primitive kFromParts{
    .name = "from_parts",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape = backend::sizes(call[0]).first(call[0].ndim() - 1);
          outputs[0].dtype = complex_dtype(call[0].dtype());
        },
    .shortcut = view_as_complex,
    .jvp = backend::linear_jvp,
    .vjp = [](Backward& rule) { rule.add_cotangent(0, as_parts(rule.cotangent())); },
    .batch = backend::broadcasting_batch,
    .kind = PrimitiveKind::pairing,
    .sparse =
        [](Sparse& rule) {
          rule.run();
          rule.mark(any(rule.pattern(0), -1));
        },
};

Tensor unchanged(std::string_view op, Operand x) {
  return as_tensor(op, x, result_type(op, x, x), device_of({x}));
}

bool holds_complex(std::string_view op, Operand x) { return is_complex(result_type(op, x, x)); }

}  // namespace

PrimitiveList complex_part_primitives() { return list_primitives<kAsParts, kFromParts>(); }

Tensor as_parts(const Tensor& z) {
  checked_size("complex", joined({backend::sizes(z), Shape{2}}));
  return dispatch(kAsParts, {z});
}

Tensor from_parts(const Tensor& parts) { return dispatch(kFromParts, {parts}); }

Tensor convert_complex(std::string_view op, const Tensor& x, DType dtype,
                       absl::FunctionRef<Tensor(const Tensor&, DType)> convert) {
  if (dtype == bool_) {
    return any(as_parts(x), -1);
  }
  if (!is_complex(dtype)) {
    throw_complex(op);
  }
  return is_complex(x.dtype()) ? from_parts(convert(as_parts(x), component_dtype(dtype)))
                               : complex(convert(x, component_dtype(dtype)), 0);
}

Tensor complex_product(const Tensor& a, const Tensor& b,
                       absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> product) {
  const std::array x{real(a), is_complex(a.dtype()) ? imag(a) : Tensor()};
  const std::array y{real(b), is_complex(b.dtype()) ? imag(b) : Tensor()};
  if (!x[1].defined() || !y[1].defined()) {
    return complex(product(x[0], y[0]), x[1].defined() ? product(x[1], y[0]) : product(x[0], y[1]));
  }
  return complex(product(x[0], y[0]) - product(x[1], y[1]),
                 product(x[0], y[1]) + product(x[1], y[0]));
}

Tensor weak_complex(const Tensor& other, double re, double im) {
  const DType dtype = component_dtype(complex_dtype(checked("complex", other).dtype));
  return complex(as_tensor("complex", re, dtype, other.device()), im);
}

}  // namespace detail

using namespace detail;

Tensor complex(Operand re, Operand im) {
  constexpr std::string_view kOp = "complex";
  const Shape shape = broadcast_shape(kOp, {re, im});
  const DType dtype = working_dtype(floating_dtype(result_type(kOp, re, im)));
  const auto spread = [&](Operand part) {
    return broadcast_to(as_tensor(kOp, part, dtype, device_of({re, im})), shape);
  };
  return from_parts(stack({spread(re), spread(im)}, -1));
}

Tensor real(Operand x) {
  return holds_complex("real", x) ? as_parts(x.tensor())(ellipsis, 0) : unchanged("real", x);
}

Tensor imag(Operand x) {
  return holds_complex("imag", x) ? as_parts(x.tensor())(ellipsis, 1)
                                  : zeros_like(unchanged("imag", x));
}

Tensor conj(Operand x) {
  return holds_complex("conj", x) ? complex(real(x.tensor()), -imag(x.tensor()))
                                  : unchanged("conj", x);
}

Tensor angle(Operand z) {
  const Tensor given = unchanged("angle", z);
  return atan2(imag(given), real(given));
}

}  // namespace tendril
