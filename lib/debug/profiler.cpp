#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <optional>

#include <tendril/profiler.hpp>

#include "base/fail.hpp"
#include "debug/chrome_trace.hpp"
#include "debug/monitor.hpp"
#include "debug/text_table.hpp"
#include "debug/units.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kProfiler{.transform = "Profiler", .has_real_value = true};

std::string inputs_text(const backend::Call& call) {
  std::string text;
  for (const backend::Input& input : call.inputs) {
    text += concatenate(text.empty() ? "" : ", ", input->dtype(), " ", input->shape());
  }
  return text;
}

}  // namespace

class TimeMonitor final : public Monitor {
 public:
  explicit TimeMonitor(const std::filesystem::path& trace) : Monitor(kProfiler) {
    if (!trace.empty()) {
      trace_.emplace(trace);
    }
  }

  void process(const backend::Call& call, std::span<Tensor> outputs) override {
    const double entered = now();
    const double accounted_before = accounted_;
    const std::string inputs = trace_ ? inputs_text(call) : std::string();
    Device device = call.inputs.empty() ? Device() : call[0].device();
    // Work that was queued earlier is not this op's.
    synchronize(device);

    const double start = now();
    pass_on(call, outputs);
    device = outputs.empty() ? device : outputs[0].device();
    synchronize(device);
    const double seconds = now() - start;

    Profiler::Op& op = entry(call.primitive.name, device);
    ++op.calls;
    op.seconds += seconds - (accounted_ - accounted_before);
    if (trace_) {
      trace_->add({op.name, to_string(device), inputs, start, seconds});
    }
    accounted_ = accounted_before + (now() - entered);
  }

  const std::vector<Profiler::Op>& ops() const { return ops_; }

  double now() const { return std::chrono::duration<double>(Clock::now() - origin_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Profiler::Op& entry(std::string_view name, Device device) {
    const auto found = std::ranges::find_if(
        ops_, [&](const Profiler::Op& op) { return op.name == name && op.device == device; });
    return found != ops_.end() ? *found
                               : ops_.emplace_back(Profiler::Op{std::string(name), device});
  }

  Clock::time_point origin_ = Clock::now();
  /// The seconds spent in finished calls, with their bookkeeping and each counted once.
  double accounted_ = 0;
  std::vector<Profiler::Op> ops_;
  std::optional<ChromeTrace> trace_;
};

}  // namespace tendril::detail

namespace tendril {

Profiler::Profiler(const ProfilerOptions& options)
    : monitor_(std::make_unique<detail::TimeMonitor>(options.trace)), print_(options.print) {}

Profiler::~Profiler() {
  try {
    if (print_) {
      std::cerr << report();
    }
  } catch (const std::exception&) {
    return;  // There is no memory for the text, or nowhere to write it.
  }
}

std::vector<Profiler::Op> Profiler::ops() const {
  std::vector<Op> sorted = monitor_->ops();
  std::ranges::sort(sorted, std::ranges::greater(), &Op::seconds);
  return sorted;
}

std::string Profiler::report() const {
  using detail::concatenate;
  using detail::seconds_text;
  const double elapsed = monitor_->now();
  double total = 0;
  for (const Op& op : monitor_->ops()) {
    total += op.seconds;
  }
  detail::TextRows rows{{"op", "device", "calls", "time", "each", "share"}};
  for (const Op& op : ops()) {
    const double percent = total > 0 ? 100 * op.seconds / total : 0;
    rows.push_back({op.name, to_string(op.device), std::to_string(op.calls),
                    seconds_text(op.seconds),
                    seconds_text(op.seconds / static_cast<double>(op.calls)),
                    concatenate(std::fixed, std::setprecision(1), percent, '%')});
  }
  return concatenate(detail::aligned(rows), seconds_text(total), " in ops, of ",
                     seconds_text(elapsed), '\n');
}

}  // namespace tendril
