#include "core/counters.hpp"

#include <map>
#include <mutex>

#include <tendril/metrics.hpp>

#include "core/fork_safe_mutex.hpp"

namespace tendril {
namespace {

struct Counters {
  detail::ForkSafeMutex<Counters> mutex;
  std::map<std::string, std::int64_t, std::less<>> by_name;
};

Counters& counters() {
  static auto* const instance = new Counters;
  return *instance;
}

}  // namespace

void detail::count_op(std::string_view group, std::string_view op) {
  std::string name(group);
  name.append("::").append(op);
  const std::scoped_lock lock(counters().mutex);
  ++counters().by_name[std::move(name)];
}

std::int64_t metrics::counter(std::string_view name) {
  const std::scoped_lock lock(counters().mutex);
  const auto found = counters().by_name.find(name);
  return found == counters().by_name.end() ? 0 : found->second;
}

std::vector<std::string> metrics::fallback_ops() {
  constexpr std::string_view kPrefix = "fallback::";
  const std::scoped_lock lock(counters().mutex);
  std::vector<std::string> ops;
  for (const auto& [name, count] : counters().by_name) {
    if (name.starts_with(kPrefix)) {
      ops.push_back(name.substr(kPrefix.size()));
    }
  }
  return ops;
}

void metrics::reset() {
  const std::scoped_lock lock(counters().mutex);
  counters().by_name.clear();
}

}  // namespace tendril
