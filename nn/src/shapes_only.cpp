#include <tendril/default_device.hpp>
#include <tendril/detail/placeholder.hpp>
#include <tendril/nn/shapes_only.hpp>

namespace tendril::nn::detail {
namespace {

constinit thread_local int open_scopes = 0;

constexpr tendril::detail::TracerKind kUnloaded{
    .transform = "nn::shapes_only",
    .has_real_value = false,
    .remedy = "give the model its weights with io::load_into before using it",
    .is_placeholder = true,
};

}  // namespace

ShapesOnlyScope::ShapesOnlyScope() { ++open_scopes; }

ShapesOnlyScope::~ShapesOnlyScope() { --open_scopes; }

bool makes_shapes_only() { return open_scopes > 0; }

Tensor unloaded(const Shape& shape, DType dtype) {
  return tendril::detail::placeholder(kUnloaded, {shape, dtype, default_device()});
}

bool is_unloaded(const Tensor& tensor) {
  return tendril::detail::is_placeholder(kUnloaded, tensor);
}

}  // namespace tendril::nn::detail
