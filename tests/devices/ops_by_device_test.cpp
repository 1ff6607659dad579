#include "support/ops_by_device.hpp"

#include "support/catch.hpp"
#include "support/deferred_device.hpp"

TEST_CASE("the table of ops by device tells kernels, definitions and fallbacks apart") {
  const std::string table = tendril::testing::ops_by_device(tendril::testing::deferred_device());
  for (const char* line : {
           "| op | cpu | deferred |\n",
           "| `add` | kernel | kernel for float32; otherwise fallback |\n",
           "| `softmax` | kernel | definition |\n",
           "| `sqrt` | kernel | fallback |\n",
           "| `transpose` | built in | built in |\n",
       }) {
    INFO(line);
    CHECK(table.find(line) != std::string::npos);
  }
}
