#include "toy.hpp"

/// What Tendril's op table calls once it has loaded this library.
extern "C" void tendril_register_devices() {
  toy::register_device();
  toy::register_kernels();
}
