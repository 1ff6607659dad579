#include "support/outside_devices.hpp"

#include <cstdlib>
#include <filesystem>
#include <mutex>

#include <dlfcn.h>

#include <tendril/device.hpp>
#include <tendril/error.hpp>

#include "base/fail.hpp"

namespace tendril::testing {
namespace {

void load(const std::filesystem::path& path) {
  const std::size_t before = devices().size();
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW);
  void* entry = library == nullptr ? nullptr : dlsym(library, "tendril_register_devices");
  if (entry == nullptr) {
    detail::fail<DeviceError>("TENDRIL_TEST_DEVICES: ", dlerror());
  }
  reinterpret_cast<void (*)()>(entry)();
  if (devices().size() == before) {
    detail::fail<DeviceError>("TENDRIL_TEST_DEVICES: ", path,
                              " added no device; it must link a shared Tendril of this version");
  }
}

}  // namespace

void load_outside_devices() {
  static std::once_flag loaded;
  if (const char* path = std::getenv("TENDRIL_TEST_DEVICES"); path != nullptr && *path != '\0') {
    std::call_once(loaded, load, path);
  }
}

}  // namespace tendril::testing
