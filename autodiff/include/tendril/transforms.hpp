#pragma once

// Each transform takes any callable. Its arguments and results are trees, and transforms nest in
// any order. A function that reassigns part of a traced argument is a TransformError.

#include <tendril/transforms/associative_scan.hpp>
#include <tendril/transforms/check_grads.hpp>
#include <tendril/transforms/closure.hpp>
#include <tendril/transforms/control_flow.hpp>
#include <tendril/transforms/custom.hpp>
#include <tendril/transforms/custom_root.hpp>
#include <tendril/transforms/eager_function.hpp>
#include <tendril/transforms/error_if.hpp>
#include <tendril/transforms/eval_shape.hpp>
#include <tendril/transforms/export_c.hpp>
#include <tendril/transforms/grad.hpp>
#include <tendril/transforms/hooks.hpp>
#include <tendril/transforms/jacobian.hpp>
#include <tendril/transforms/jit.hpp>
#include <tendril/transforms/jvp.hpp>
#include <tendril/transforms/pure_callback.hpp>
#include <tendril/transforms/queries.hpp>
#include <tendril/transforms/remat.hpp>
#include <tendril/transforms/tokens.hpp>
#include <tendril/transforms/vjp.hpp>
#include <tendril/transforms/vmap.hpp>
