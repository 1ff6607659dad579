#pragma once

#include <memory>

#include <tendril/error.hpp>

namespace tendril {

namespace detail {
class NanMonitor;
}

/// An op's result held a NaN while a NanCheck was alive.
class NanError : public Error {
 public:
  using Error::Error;
};

/// While it is alive, the first op of this thread whose result holds a NaN throws NanError, which
/// names it. Make it a local variable outside the transforms to check.
class NanCheck {
 public:
  [[nodiscard]] NanCheck();
  NanCheck(const NanCheck&) = delete;
  NanCheck& operator=(const NanCheck&) = delete;
  ~NanCheck();

 private:
  std::unique_ptr<detail::NanMonitor> monitor_;
};

}  // namespace tendril
