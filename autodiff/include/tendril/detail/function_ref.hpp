#pragma once

#include <concepts>
#include <memory>
#include <utility>

namespace tendril::detail {

template <class Signature>
class FunctionRef;

/// A reference to a callable.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <std::invocable<Parameters...> F>
  FunctionRef(const F& function)
      : function_(std::addressof(function)),
        call_([](const void* erased, Parameters&&... arguments) -> Result {
          return (*static_cast<const F*>(erased))(std::forward<Parameters>(arguments)...);
        }) {}

  // NOLINTNEXTLINE(performance-unnecessary-value-param): they are moved on.
  Result operator()(Parameters... arguments) const {
    return call_(function_, std::forward<Parameters>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Parameters&&...);
};

}  // namespace tendril::detail
