// What is derived from the counters and metrics: the report, and the aid for tests.

#include <algorithm>

#include <tendril/error.hpp>

#include "base/counters.hpp"
#include "base/fail.hpp"
#include "debug/text_table.hpp"
#include "debug/units.hpp"

namespace tendril::metrics {
namespace {

using detail::TextRows;

TextRows counter_rows() {
  TextRows rows{{"counter", "count"}};
  for (const auto& [name, count] : counters()) {
    rows.push_back({name, std::to_string(count)});
  }
  return rows;
}

TextRows metric_rows() {
  TextRows rows{{"metric", "samples", "total", "min", "50%", "90%", "99%", "max"}};
  for (const Metric& one : all_metrics()) {
    const auto text = one.name.ends_with("_bytes") ? detail::bytes_text : detail::seconds_text;
    rows.push_back({one.name, std::to_string(one.samples), text(one.total), text(one.min),
                    text(one.percentile(50)), text(one.percentile(90)), text(one.percentile(99)),
                    text(one.max)});
  }
  return rows;
}

TextRows memory_rows() {
  TextRows rows{{"memory", "held", "peak"}};
  for (const auto& [device, held] : detail::device_memories()) {
    if (held.peak_bytes > 0) {
      rows.push_back({to_string(device), detail::bytes_text(static_cast<double>(held.bytes)),
                      detail::bytes_text(static_cast<double>(held.peak_bytes))});
    }
  }
  return rows;
}

std::string listed(const std::vector<Counter>& changes) {
  std::string text;
  for (const auto& [name, count] : changes) {
    text += detail::concatenate(text.empty() ? "" : ", ", name, " (+", count, ")");
  }
  return text.empty() ? "none" : text;
}

}  // namespace

std::vector<std::string> fallback_ops() {
  constexpr std::string_view kPrefix = "fallback::";
  std::vector<std::string> ops;
  for (const Counter& one : counters()) {
    if (one.name.starts_with(kPrefix)) {
      ops.push_back(one.name.substr(kPrefix.size()));
    }
  }
  return ops;
}

std::string report() {
  std::string text;
  for (const TextRows& rows : {counter_rows(), metric_rows(), memory_rows()}) {
    if (rows.size() > 1) {
      text.append(text.empty() ? "" : "\n").append(detail::aligned(rows));
    }
  }
  return text.empty() ? "no counter or metric has been recorded\n" : text;
}

CounterWatch::CounterWatch() : start_(detail::lifetime_counters()) {}

std::vector<Counter> CounterWatch::changed(std::string_view pattern) const {
  std::vector<Counter> changes;
  for (Counter& now : detail::lifetime_counters()) {
    const auto before = std::ranges::find(start_, now.name, &Counter::name);
    now.count -= before == start_.end() ? 0 : before->count;
    if (now.count != 0 && detail::matches_pattern(now.name, pattern)) {
      changes.push_back(std::move(now));
    }
  }
  return changes;
}

void CounterWatch::expect_changed(std::string_view pattern) const {
  if (changed(pattern).empty()) {
    detail::fail<Error>("expect_changed: no counter that matches \"", pattern,
                        "\" changed; those that did: ", listed(changed()));
  }
}

void CounterWatch::expect_unchanged(std::string_view pattern) const {
  if (const std::vector<Counter> changes = changed(pattern); !changes.empty()) {
    detail::fail<Error>("expect_unchanged: counters that match \"", pattern,
                        "\" changed: ", listed(changes));
  }
}

}  // namespace tendril::metrics
