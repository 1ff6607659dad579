// expect: Name a number or an array that owns its elements

#include <span>

#include <tendril/interop/vector.hpp>

auto unwrap(const tendril::Tensor& x) { return tendril::as_raw_tensors<std::span<float>>(x); }
