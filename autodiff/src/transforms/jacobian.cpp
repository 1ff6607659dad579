#include <tendril/transforms/jacobian.hpp>

#include "base/fail.hpp"
#include "core/axes.hpp"
#include "interpreters/batching.hpp"
#include "interpreters/forward.hpp"
#include "interpreters/tape.hpp"
#include "ops/creation/creation.hpp"
#include "ops/layout/slice.hpp"
#include "state/flat_call.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kJacrev{.transform = "jacrev", .has_real_value = true};

/// The unit vectors of the space of some tensors' floating elements, as one batch.
class Basis {
 public:
  explicit Basis(Specs specs) : specs_(std::move(specs)) {
    for (const backend::Spec& spec : specs_) {
      if (is_complex(spec.dtype)) {
        fail<DTypeError>("jacfwd, jacrev: there is no Jacobian along ", spec.dtype,
                         "; give the real and imaginary parts as two tensors");
      }
      starts_.push_back(size_);
      size_ += is_floating(spec.dtype) ? product(spec.shape) : 0;
    }
  }

  /// For each tensor that `linear` gives, its values at all unit vectors, stacked.
  Tensors apply(LeafFunction linear) const {
    Batched units;
    for (std::size_t i = 0; i < specs_.size(); ++i) {
      units.has_batch.push_back(is_floating(specs_[i].dtype));
      units.values.push_back(units.has_batch.back() ? unit_vectors(i) : Tensor());
    }
    return map_batch(linear, units, size_);
  }

  /// The rows of a stack that belong to tensor `i`, under that tensor's shape.
  Tensor rows(const Tensor& stack, std::size_t i) const {
    const Shape shape = joined({specs_[i].shape, backend::sizes(stack).subspan(1)});
    if (!is_floating(specs_[i].dtype)) {
      return backend::zeros({shape, stack.dtype(), stack.device()});
    }
    return reshape(slice_along(stack, 0, starts_[i], product(specs_[i].shape)), shape);
  }

 private:
  Tensor unit_vectors(std::size_t i) const {
    const backend::Spec& spec = specs_[i];
    const Tensor ones =
        leading_iota(size_, 2, spec.device) == iota(product(spec.shape), spec.device) + starts_[i];
    return reshape(ones.astype(spec.dtype), with_leading(size_, spec.shape));
  }

  Specs specs_;
  std::vector<std::int64_t> starts_;
  std::int64_t size_ = 0;
};

/// Moves the first `count` axes to the end.
Tensor rotated(const Tensor& block, int count) {
  Shape axes;
  for (int axis = 0; axis < block.ndim(); ++axis) {
    axes.push_back((axis + count) % block.ndim());
  }
  return transpose(block, axes);
}

Tensors forward_blocks(LeafFunction function, const Tensors& primals) {
  const Basis basis(specs_of(primals));
  const Tensors stacks = basis.apply([&](const Tensors& tangents) {
    Duals results = push_forward(function, {primals, tangents}, Seeds::unit);
    return with_zeros(std::move(results.tangents), specs_of(results.values));
  });
  Tensors blocks;
  for (const Tensor& stack : stacks) {
    for (std::size_t input = 0; input < primals.size(); ++input) {
      blocks.push_back(rotated(basis.rows(stack, input), primals[input].ndim()));
    }
  }
  return blocks;
}

Tensors reverse_blocks(LeafFunction function, const Tensors& primals) {
  Tape tape;
  const Tensors results = tape.record(kJacrev, function, primals);
  const Basis basis(specs_of(results));
  const Tensors stacks = basis.apply([&](const Tensors& cotangents) {
    return with_zeros(std::move(tape).pull(cotangents, Seeds::unit), specs_of(primals));
  });
  Tensors blocks;
  for (std::size_t output = 0; output < results.size(); ++output) {
    for (const Tensor& stack : stacks) {
      blocks.push_back(basis.rows(stack, output));
    }
  }
  return blocks;
}

}  // namespace

Jacobian jacobian(std::string_view op, Mode mode, FlatFunction function, const FlatTrees& primals) {
  require_floating_leaf(op, primals);
  Jacobian found;
  const FlatCall call(op, function, primals, found.results);
  found.blocks =
      (mode == Mode::forward ? forward_blocks : reverse_blocks)(call, settled_leaves(op, primals));
  call.commit();
  return found;
}

}  // namespace tendril::detail
