// Makes the core load the emulation as its CUDA module.

#include <cstdlib>

#include "emulation/control.hpp"

namespace {

bool choose_emulation() {
  // The call keeps the library in the link, so that the dynamic linker knows it by its name.
  emulation::set_order(emulation::Order::alternating);
  return setenv("TENDRIL_CUDA_MODULE", "libtendril_cuda_emulated.so", 1) == 0;
}

[[maybe_unused]] const bool kChosen = choose_emulation();

}  // namespace
