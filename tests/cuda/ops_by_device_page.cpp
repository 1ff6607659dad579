// Writes docs/ops-by-device.md, or checks that it is current. The emulation has the CUDA module's
// own table of kernels, so this needs neither nvcc nor a GPU.

#include <exception>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <string_view>

#include "support/fixtures.hpp"
#include "support/ops_by_device.hpp"

namespace {

constexpr std::string_view kIntroduction = R"(# Ops by device

`./dev ops-by-device` writes this page from the code, and a test fails if it is out of date. It lists
the primitives, whose names the [counters](debugging.md#counters-and-metrics) use; every other op is
written in these. [Op lowering](op-lowering.md) shows how to add a kernel.

| entry | the op |
| --- | --- |
| kernel | runs on the device. Dtypes are those of its first input |
| definition | runs on the device, as plain ops |
| fallback | runs on the CPU, on copies |
| built in | is a view or a transfer, and needs no kernel |

)";

int run(std::string_view mode) {
  namespace testing = tendril::testing;
  const std::string path = testing::test_file("../docs/ops-by-device.md");
  const std::string page = std::string(kIntroduction) + testing::ops_by_device(tendril::cuda(0));
  if (mode == "write") {
    std::ofstream(path) << page;
  }
  std::ifstream file(path);
  if (std::string(std::istreambuf_iterator<char>(file), {}) != page) {
    std::cerr << path
              << (mode == "write" ? " could not be written\n"
                                  : " is out of date; run ./dev ops-by-device\n");
    return 1;
  }
  return 0;
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view mode = count == 2 ? arguments[1] : "";
  if (mode != "write" && mode != "check") {
    std::cerr << "Usage: ops_by_device_page write|check\n";
    return 2;
  }
  try {
    return run(mode);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
