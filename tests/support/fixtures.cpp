#include "support/fixtures.hpp"

#include <cstdlib>

namespace tendril::testing {

std::string test_file(std::string_view name) {
  // The GPU bundle runs the tests away from the checkout.
  const char* moved = std::getenv("TENDRIL_TEST_FILES");
  return std::string(moved != nullptr ? moved : TENDRIL_TESTS).append("/").append(name);
}

}  // namespace tendril::testing
