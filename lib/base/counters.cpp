// Where counters, samples and the memory of devices are kept.

#include "base/counters.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <new>

#include <fnmatch.h>

#include <tendril/backend/device_module.hpp>

#include "base/fail.hpp"
#include "base/fork_safe_mutex.hpp"

namespace tendril {
namespace {

using metrics::Counter;
using metrics::Metric;

constexpr std::size_t kRecentSamples = 1024;
constexpr std::string_view kSeparator = "::";

/// In two levels, so that finding an entry builds no string.
template <class Entry>
class Table {
 public:
  Entry& at(std::string_view group, std::string_view name) {
    return entry_in(entry_in(groups_, group), name);
  }

  template <std::invocable<std::string, Entry&> Visit>
  void for_each(const Visit& visit) {
    for (auto& [group, entries] : groups_) {
      for (auto& [name, entry] : entries) {
        visit(std::string(group).append(kSeparator).append(name), entry);
      }
    }
  }

 private:
  template <class Value>
  using ByName = std::map<std::string, Value, std::less<>>;

  template <class Value>
  static Value& entry_in(ByName<Value>& map, std::string_view name) {
    const auto found = map.find(name);
    return found != map.end() ? found->second : map[std::string(name)];
  }

  ByName<ByName<Entry>> groups_;
};

struct Count {
  std::int64_t since_reset = 0;
  std::int64_t lifetime = 0;
};

struct Store {
  detail::ForkSafeMutex<Store> mutex;
  Table<Count> counts;
  /// Here `recent` is a ring, and `name` is empty.
  Table<Metric> samples;
  std::vector<std::pair<Device, metrics::Memory>> memory;

  metrics::Memory& memory_of(Device device) {
    const auto found = std::ranges::find(memory, device, &decltype(memory)::value_type::first);
    return found != memory.end() ? found->second
                                 : memory.emplace_back(device, metrics::Memory{}).second;
  }
};

/// Never destroyed, so tensors may outlive `main`.
Store& store() {
  static auto* const instance = new Store;
  return *instance;
}

std::vector<Counter> counters_by(std::int64_t Count::* kind) {
  std::vector<Counter> found;
  const std::scoped_lock lock(store().mutex);
  store().counts.for_each([&](std::string name, const Count& count) {
    if (count.*kind != 0) {
      found.push_back({std::move(name), count.*kind});
    }
  });
  std::ranges::sort(found, {}, &Counter::name);
  return found;
}

template <std::predicate<const std::string&> Wanted>
std::vector<Metric> metrics_where(const Wanted& wanted) {
  std::vector<Metric> found;
  {
    const std::scoped_lock lock(store().mutex);
    store().samples.for_each([&](std::string name, const Metric& metric) {
      if (metric.samples > 0 && wanted(name)) {
        found.emplace_back(metric).name = std::move(name);
      }
    });
  }
  for (Metric& metric : found) {
    std::ranges::sort(metric.recent);
  }
  std::ranges::sort(found, {}, &Metric::name);
  return found;
}

}  // namespace

std::int64_t detail::count_event(std::string_view group, std::string_view name) {
  const std::scoped_lock lock(store().mutex);
  Count& count = store().counts.at(group, name);
  ++count.lifetime;
  return ++count.since_reset;
}

void detail::add_sample(std::string_view group, std::string_view name, double value) noexcept {
  try {
    const std::scoped_lock lock(store().mutex);
    Metric& metric = store().samples.at(group, name);
    if (metric.recent.size() < kRecentSamples) {
      metric.recent.push_back(value);
    } else {
      metric.recent[static_cast<std::size_t>(metric.samples) % kRecentSamples] = value;
    }
    metric.min = metric.samples == 0 ? value : std::min(metric.min, value);
    metric.max = metric.samples == 0 ? value : std::max(metric.max, value);
    metric.total += value;
    ++metric.samples;
  } catch (const std::bad_alloc&) {
    return;
  }
}

std::string_view detail::group_of(Device device) {
  return device == tendril::cpu ? "cpu" : backend::module_of(device).name();
}

void detail::add_device_bytes(Device device, std::int64_t bytes) noexcept {
  try {
    const std::scoped_lock lock(store().mutex);
    metrics::Memory& memory = store().memory_of(device);
    memory.bytes += bytes;
    memory.peak_bytes = std::max(memory.peak_bytes, memory.bytes);
  } catch (const std::bad_alloc&) {
    return;
  }
}

std::vector<std::pair<Device, metrics::Memory>> detail::device_memories() {
  const std::scoped_lock lock(store().mutex);
  return store().memory;
}

std::vector<Counter> detail::lifetime_counters() { return counters_by(&Count::lifetime); }

bool detail::matches_pattern(std::string_view name, std::string_view pattern) {
  return fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), 0) == 0;
}

std::int64_t metrics::counter(std::string_view name) {
  const std::vector<Counter> all = counters_by(&Count::since_reset);
  const auto found = std::ranges::find(all, name, &Counter::name);
  return found == all.end() ? 0 : found->count;
}

std::vector<Counter> metrics::counters(std::string_view pattern) {
  std::vector<Counter> found = counters_by(&Count::since_reset);
  std::erase_if(found,
                [&](const Counter& one) { return !detail::matches_pattern(one.name, pattern); });
  return found;
}

double Metric::percentile(double percent) const {
  if (std::isnan(percent) || percent < 0 || percent > 100) {
    detail::fail<ValueError>("percentile: the percent must be from 0 to 100, not ", percent);
  }
  const double rank = std::ceil(percent * static_cast<double>(recent.size()) / 100);
  return recent.empty() ? 0 : recent[static_cast<std::size_t>(std::max(rank, 1.0)) - 1];
}

Metric metrics::metric(std::string_view name) {
  std::vector<Metric> found = metrics_where([&](const std::string& one) { return one == name; });
  return found.empty() ? Metric{.name = std::string(name)} : std::move(found[0]);
}

std::vector<Metric> metrics::all_metrics(std::string_view pattern) {
  return metrics_where(
      [&](const std::string& name) { return detail::matches_pattern(name, pattern); });
}

metrics::Memory metrics::memory(Device device) {
  if (device == cpu) {
    detail::fail<DeviceError>(
        "metrics::memory: the CPU's allocations are not followed all the time; measure a scope "
        "with metrics::PeakMemory");
  }
  const std::scoped_lock lock(store().mutex);
  return store().memory_of(device);
}

void metrics::reset() {
  const std::scoped_lock lock(store().mutex);
  store().counts.for_each([](const std::string& /*name*/, Count& count) { count.since_reset = 0; });
  store().samples = {};
  for (auto& [device, memory] : store().memory) {
    memory.peak_bytes = memory.bytes;
  }
}

}  // namespace tendril
