#pragma once

#include <span>
#include <vector>

#include <tendril/backend/primitive.hpp>

#include "distributed/request.hpp"

namespace tendril::detail::dist {

/// Runs a collective on `leaves`, under this thread's transforms.
std::vector<Tensor> communicate(Request request, std::span<const Tensor> leaves);

/// A collective has effects, but may run again for a derivative, since every rank then repeats it.
bool is_collective(const backend::Primitive& primitive);

}  // namespace tendril::detail::dist
