#include "executable/schedule.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include <absl/container/inlined_vector.h>

#include "program/steps.hpp"

namespace tendril::detail {
namespace {

using Step = Program::Step;

constexpr std::int32_t kNoGroup = -1;

/// How many tensors of its own size may be made while a group waits.
constexpr std::int64_t kPatience = 2;

/// A group of large tensors reads at most this many arrays, which all live until it has run.
constexpr int kMostOperands = 32;

class Scheduler {
 public:
  explicit Scheduler(const Program& program)
      : program_(program),
        maker_(program.specs.size(), kNoGroup),
        last_reader_(program.specs.size(), kNoGroup) {}

  std::vector<Unit> run() && {
    for (std::int32_t index = 0; index < std::ssize(program_.steps); ++index) {
      if (is_fusible(program_, program_.steps[index])) {
        add_fusible(index);
      } else {
        add_other(index);
      }
    }
    emit_all();
    return std::move(units_);
  }

 private:
  struct Group {
    std::int32_t merged_into = kNoGroup;
    int operands = 0;
    /// Empty once the group has been emitted or merged.
    Unit steps{};
  };

  /// The waiting group that `group` has become part of, if any.
  std::int32_t waiting(std::int32_t group) const {
    if (group == kNoGroup) {
      return kNoGroup;
    }
    while (groups_[group].merged_into != kNoGroup) {
      group = groups_[group].merged_into;
    }
    return groups_[group].steps.empty() ? kNoGroup : group;
  }

  void emit(std::int32_t group) {
    if (const std::int32_t root = waiting(group); root != kNoGroup) {
      units_.push_back(std::exchange(groups_[root].steps, {}));
    }
  }

  void emit_all() {
    for (; oldest_ < std::ssize(groups_); ++oldest_) {
      emit(oldest_);
    }
    deadlines_ = {};
    clock_ = 0;
  }

  void add_other(std::int32_t index) {
    const Step& step = program_.steps[index];
    const backend::Primitive& primitive = *step.primitive;
    // A step without a kernel may be a whole program. And a waiting step that reads a view would
    // force an update of the view's base to copy it.
    if (primitive.has_effects || primitive.kind == PrimitiveKind::barrier ||
        (primitive.kernel == nullptr && primitive.shortcut == nullptr) ||
        primitive.reuse == backend::Reuse::first_input) {
      emit_all();
    } else if (!is_view(primitive)) {
      clock_ += output_bytes(program_, step);
      for (; !deadlines_.empty() && deadlines_.top().first < clock_; deadlines_.pop()) {
        emit(deadlines_.top().second);
      }
    }
    for (const Value input : step.inputs) {
      emit(maker_[input]);
    }
    units_.push_back({index});
  }

  void add_fusible(std::int32_t index) {
    const Step& step = program_.steps[index];
    const backend::Spec& output = program_.specs[step.outputs[0]];
    absl::InlinedVector<std::int32_t, 3> sources;
    int operands = 0;
    for (const Value input : step.inputs) {
      const std::int32_t source = waiting(maker_[input]);
      if (program_.specs[input].shape != output.shape) {
        emit(source);
      } else if (source != kNoGroup && std::ranges::count(sources, source) == 0) {
        sources.push_back(source);
        operands += groups_[source].operands;
      }
    }
    if (operands >= kMostOperands && bytes_of(output) > kSmallBytes) {
      std::ranges::for_each(sources, [&](std::int32_t source) { emit(source); });
      sources.clear();
    }

    std::int32_t group = sources.empty() ? open_group(step) : sources[0];
    for (std::size_t i = 1; i < sources.size(); ++i) {
      group = merge(group, sources[i]);
    }
    for (const Value input : step.inputs) {
      if (waiting(maker_[input]) == kNoGroup && size_of(program_.specs[input]) > 1 &&
          waiting(std::exchange(last_reader_[input], group)) != group) {
        ++groups_[group].operands;
      }
    }
    groups_[group].steps.push_back(index);
    maker_[step.outputs[0]] = group;
  }

  std::int32_t open_group(const Step& step) {
    const auto group = static_cast<std::int32_t>(groups_.size());
    groups_.emplace_back();
    deadlines_.emplace(clock_ + kPatience * std::max(output_bytes(program_, step), kSmallBytes),
                       group);
    return group;
  }

  /// Waiting groups do not depend on each other, so either may go first. Moving the shorter keeps
  /// the time for all merges, and the depth of `merged_into`, logarithmic for each step.
  std::int32_t merge(std::int32_t kept, std::int32_t moved) {
    if (groups_[kept].steps.size() < groups_[moved].steps.size()) {
      std::swap(kept, moved);
    }
    const Unit steps = std::exchange(groups_[moved].steps, {});
    groups_[kept].steps.insert(groups_[kept].steps.end(), steps.begin(), steps.end());
    groups_[kept].operands += groups_[moved].operands;
    groups_[moved].merged_into = kept;
    return kept;
  }

  using Deadline = std::pair<std::int64_t, std::int32_t>;

  const Program& program_;
  std::vector<Unit> units_;
  std::vector<Group> groups_;
  /// No group before this one is waiting.
  std::int32_t oldest_ = 0;
  /// By value, the group that computes it, and the last one that read it from outside.
  std::vector<std::int32_t> maker_;
  std::vector<std::int32_t> last_reader_;
  /// The bytes made by the steps that did not wait.
  std::int64_t clock_ = 0;
  std::priority_queue<Deadline, std::vector<Deadline>, std::greater<>> deadlines_;
};

}  // namespace

std::vector<Unit> scheduled(const Program& program) { return Scheduler(program).run(); }

std::vector<Unit> one_by_one(const Program& program) {
  std::vector<Unit> units(program.steps.size());
  for (std::int32_t index = 0; index < std::ssize(units); ++index) {
    units[index] = {index};
  }
  return units;
}

}  // namespace tendril::detail
