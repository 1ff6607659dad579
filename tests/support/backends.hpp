#pragma once

#include <functional>
#include <string>

namespace tendril::testing {

/// Sets an environment variable while it is alive.
class EnvironmentVariable {
 public:
  EnvironmentVariable(std::string name, const std::string& value);
  EnvironmentVariable(const EnvironmentVariable&) = delete;
  EnvironmentVariable& operator=(const EnvironmentVariable&) = delete;
  ~EnvironmentVariable();

 private:
  std::string name_;
  std::string before_;
};

/// Runs `check` with native and with portable code. Meanwhile jit generates code for all that it
/// can, whether or not that pays.
void for_each_backend(const std::function<void()>& check);

}  // namespace tendril::testing
