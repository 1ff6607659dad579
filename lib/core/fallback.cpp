#include "core/fallback.hpp"

#include <atomic>
#include <cstdlib>
#include <iostream>

#include "base/counters.hpp"
#include "base/fail.hpp"

namespace tendril {
namespace {

using metrics::Fallback;

constexpr int kUnread = -1;
constinit std::atomic<int> current_policy = kUnread;

Fallback policy_from_environment() {
  const char* variable = std::getenv("TENDRIL_FALLBACK");
  const std::string_view name = variable == nullptr ? "" : variable;
  if (name.empty() || name == "count") {
    return Fallback::count;
  }
  if (name != "warn" && name != "error") {
    detail::fail<ValueError>("TENDRIL_FALLBACK: \"", name,
                             "\" is not a policy; leave it unset, or give count, warn or error");
  }
  return name == "warn" ? Fallback::warn : Fallback::error;
}

std::string missing_kernel(const backend::Call& call, Device device) {
  std::string text = detail::concatenate(call.primitive.name, ": ", device, " has no kernel");
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    text += detail::concatenate(i == 0 ? " for " : ", ", call[i].dtype(), " ", call[i].shape());
  }
  return text;
}

}  // namespace

Fallback metrics::fallback_policy() {
  if (int unread = kUnread; current_policy == unread) {
    current_policy.compare_exchange_strong(unread, static_cast<int>(policy_from_environment()));
  }
  return static_cast<Fallback>(current_policy.load());
}

void metrics::set_fallback_policy(Fallback policy) { current_policy = static_cast<int>(policy); }

void detail::note_fallback(const backend::Call& call, Device device) {
  const Fallback policy = metrics::fallback_policy();
  if (policy == Fallback::error) {
    fail<DeviceError>(missing_kernel(call, device),
                      ", and the fallback policy is `error`; register a kernel, or set "
                      "TENDRIL_FALLBACK=count to run the op on the CPU");
  }
  if (count_event("fallback", call.primitive.name) == 1 && policy == Fallback::warn) {
    std::cerr << concatenate("tendril: warning: ", missing_kernel(call, device),
                             ", so it runs on the CPU\n");
  }
}

}  // namespace tendril
