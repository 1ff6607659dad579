// Ends the program before any test if the machine has no GPU. A module that cannot be loaded is a
// failure, and so is a missing GPU if TENDRIL_REQUIRE_GPU is set.

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <tendril/device.hpp>
#include <tendril/error.hpp>

namespace tendril::testing {
namespace {

bool find_gpu() {
  try {
    cuda();
  } catch (const DeviceError& error) {
    const bool skips =
        std::string_view(error.what()).find("no GPU was found") != std::string_view::npos &&
        std::getenv("TENDRIL_REQUIRE_GPU") == nullptr;
    std::printf("%s: %s\n", skips ? "Skipped" : "Failed", error.what());
    std::exit(skips ? 77 : 1);
  }
  return true;
}

[[maybe_unused]] const bool kHasGpu = find_gpu();

}  // namespace

}  // namespace tendril::testing
