#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tendril/tensor.hpp>

#include "support/folder.hpp"

namespace tendril::testing {

/// The path of a file in fixtures/, which scripts/write_file_fixtures.py describes.
std::string fixture(std::string_view name);

std::string content_of(const std::string& path);

/// Checks that a tensor holds 0, 1, 2... in row-major order, as most fixtures do.
void check_counts(const Tensor& tensor, DType dtype, const Shape& shape);

}  // namespace tendril::testing
