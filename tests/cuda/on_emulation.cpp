// Makes the core load the emulation as its CUDA module.

#include <cstdlib>

namespace tendril::testing {
namespace {

/// The program is linked with it, so the dynamic linker knows the name.
[[maybe_unused]] const int kChosen =
    setenv("TENDRIL_CUDA_MODULE", "libtendril_cuda_emulated.so", 1);

}  // namespace

}  // namespace tendril::testing
