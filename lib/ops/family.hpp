#pragma once

// What every family of ops is written with.

#include <span>

#include <tendril/backend.hpp>

#include "base/fail.hpp"
#include "core/array.hpp"
#include "core/axes.hpp"
#include "ops/conversion.hpp"
#include "ops/operands.hpp"
#include "ops/registry.hpp"

namespace tendril::detail {

using backend::Backward;
using backend::Batch;
using backend::Call;
using backend::dispatch;
using backend::Forward;
using backend::Input;
using backend::Primitive;
using backend::Spec;

/// The sizes of a tensor that a user gave to `op`.
inline Sizes checked_sizes(std::string_view op, const Tensor& tensor) {
  return sizes_of(checked(op, tensor));
}

/// For a reverse rule that reads the same values whichever input is needed.
constexpr std::array<backend::Residuals, 3> always(backend::Residuals residuals) {
  return {residuals, residuals, residuals};
}

inline constexpr std::uint32_t kAllValues = ~std::uint32_t{0};

/// Inference for one output with the shape and dtype of the first input.
inline void infer_like_input(const Call& call, std::span<Spec> outputs) {
  outputs[0].shape.append(backend::sizes(call[0]));
  outputs[0].dtype = call[0].dtype();
}

/// The batching rule of a primitive whose inputs must all have the same leading axes.
void batch_alike(Batch& rule);

}  // namespace tendril::detail
