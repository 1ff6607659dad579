#pragma once

// What every use of oneDNN's primitives needs.

#include <string_view>
#include <tuple>

#include <oneapi/dnnl/dnnl.hpp>

namespace tendril::detail::cpu {

/// Never destroyed, so that it works while the program exits.
inline const dnnl::engine& engine() {
  static const auto* const instance = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *instance;
}

/// The one place that knows how versions 2 and 3 differ. `hint` is the forward descriptor that a
/// backward one needs. The result is empty if the library has no kernel.
template <class Operation, class... Problem, class... Hint>
typename Operation::primitive_desc describe_primitive(const std::tuple<Problem...>& problem,
                                                      const Hint&... hint) {
  // The library's own working memory may be shared between threads.
  dnnl::primitive_attr settings;
  settings.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return std::apply(
      [&](const Problem&... parts) -> typename Operation::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
        return {engine(), parts..., hint..., settings, true};
#else
        return {typename Operation::desc(parts...), settings, engine(), hint..., true};
#endif
      },
      problem);
}

/// Whether there is a kernel other than the slow one that the library checks itself by.
inline bool is_fast(const dnnl::primitive_desc& descriptor) {
  return descriptor && !std::string_view(descriptor.impl_info_str()).starts_with("ref");
}

}  // namespace tendril::detail::cpu
