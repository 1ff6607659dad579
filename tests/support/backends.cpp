#include "support/backends.hpp"

#include <cstdlib>
#include <utility>

#include <absl/cleanup/cleanup.h>

#include "executable/kernel_choice.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

EnvironmentVariable::EnvironmentVariable(std::string name, const std::string& value)
    : name_(std::move(name)) {
  const char* before = std::getenv(name_.c_str());
  before_ = before != nullptr ? before : "";
  setenv(name_.c_str(), value.c_str(), 1);
}

// To Tendril an empty variable is an unset one.
EnvironmentVariable::~EnvironmentVariable() { setenv(name_.c_str(), before_.c_str(), 1); }

void for_each_backend(const std::function<void()>& check) {
  detail::force_kernels(true);
  const absl::Cleanup restore = [] { detail::force_kernels(false); };
  for (const char* name : {"native", "portable"}) {
    INFO(name << " code");
    const EnvironmentVariable backend("TENDRIL_JIT", name);
    check();
  }
}

}  // namespace tendril::testing
