#pragma once

#include <string>
#include <string_view>

namespace tendril::testing {

/// The full path of a file or folder under `tests/`, such as "fixtures/math.npz".
std::string test_file(std::string_view name);

}  // namespace tendril::testing
