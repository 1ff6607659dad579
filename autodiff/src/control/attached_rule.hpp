#pragma once

#include <functional>
#include <string_view>

#include "program/composite.hpp"

// The identity primitive that gives finished results a derivative, for custom rules and remat.

namespace tendril::detail {

/// Given the saved values, it is linear in its second argument.
using LinearMap = std::function<Tensors(const Tensors& saved, const Tensors& derivatives)>;

/// One that is missing is the transpose of the other.
struct LinearMaps {
  /// From tangents of the arguments to those of the results.
  LinearMap forward{};
  /// From cotangents of the results to those of the arguments.
  LinearMap reverse{};
  /// They are the true derivative of the results, and take and give undefined tensors for zeros,
  /// which an infinite derivative would turn into NaN. Otherwise no tensor is undefined.
  bool exact = false;
  /// Those of the program that the maps replay, if they are not the user's own.
  Traits traits{.runs_user_code = true};
};

/// `results` again, as functions of `arguments` whose derivative is `maps`.
Tensors attach_rule(std::string_view op, LinearMaps maps, const Tensors& saved,
                    const Tensors& results, const Tensors& arguments);

/// For recording what a custom rule does with its tangents.
extern const TracerKind kLinearizing;

}  // namespace tendril::detail
