#pragma once

#include <string>

#include <tendril/tensor.hpp>

/// Writes an SVG file with dots for `counts` and lines for `fitted`. Both have a row for the prey
/// and one for the predators.
void plot(const std::string& path, const tendril::Tensor& times, const tendril::Tensor& counts,
          const tendril::Tensor& fitted);
