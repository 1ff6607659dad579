#include "support/fixtures.hpp"

namespace tendril::testing {

std::string test_file(std::string_view name) { return TENDRIL_TESTS "/" + std::string(name); }

}  // namespace tendril::testing
