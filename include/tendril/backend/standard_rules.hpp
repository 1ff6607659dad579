#pragma once

#include <tendril/backend/primitive.hpp>

namespace tendril::backend {

/// For `infer`: the shape to which all inputs broadcast. Throws ShapeError if there is none.
Shape broadcast_shape(const Call& call);

/// The `lower` rule of a primitive of your own. With it, `jit` may compile the primitive's
/// `definition` together with the ops and loops around it, instead of calling its kernel.
void lower_by_definition(const detail::lowering::Step& step);

}  // namespace tendril::backend
