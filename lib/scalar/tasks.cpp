#include "scalar/tasks.hpp"

#include <algorithm>
#include <map>

#include "scalar/lane_choice.hpp"

namespace tendril::detail::scalar {
namespace {

constexpr int kNoTask = -1;

/// The longest chain of work that each thread of a task may repeat.
constexpr double kRepeatedTime = 400;

/// What an instruction of the outermost region does, with all that is inside it.
struct Footprint {
  /// The values from outside it.
  std::set<Ref> operands;
  std::set<std::size_t> reads;
  /// The buffers that get elements which they did not have, and those whose elements change.
  std::set<std::size_t> fills;
  std::set<std::size_t> changes;
  bool has_checks = false;
  double time = 0;

  bool has_effects() const { return has_checks || !fills.empty() || !changes.empty(); }
};

double time_of(const Instruction& it) {
  switch (it.op) {
    case Op::constant:
    case Op::buffer:
    case Op::pin:
      return 0;
    case Op::load:
    case Op::divide:
    case Op::divide_unsigned:
    case Op::sqrt:
      return 8;
    case Op::call:
      return static_cast<std::size_t>(it.immediate) > kFmod ? 2 : 50;
    default:
      return 1;
  }
}

DType dtype_for(Type type) {
  return std::array{uint32, uint64, float32, float64, int64}[static_cast<std::size_t>(type)];
}

class Splitter {
 public:
  explicit Splitter(Code& code)
      : code_(code),
        top_(code.regions[0].body),
        makers_(code.instructions.size(), kNone),
        addresses_(code.instructions.size()),
        footprints_(top_.size()),
        owners_(top_.size(), kNoTask) {
    for (std::size_t at = 0; at < top_.size(); ++at) {
      footprints_[at].time = survey(top_[at], footprints_[at]);
      makers_[top_[at]] = static_cast<Ref>(at);
      if (code_[top_[at]].op == Op::region) {
        for (const Carry& carry : code_.region_of(code_[top_[at]]).carries) {
          makers_[carry.result] = static_cast<Ref>(at);
        }
      }
    }
  }

  std::optional<std::vector<Task>> run() && {
    assign_owners();
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      if (!gather_operands(static_cast<int>(task))) {
        return std::nullopt;
      }
    }
    assign_stages();
    return std::move(tasks_);
  }

 private:
  struct Address {
    std::size_t buffer;
    /// Whether the buffer may already hold elements that matter.
    bool is_pinned;
  };

  /// Adds an instruction to a footprint, and gives its time.
  double survey(Ref ref, Footprint& found) {
    const Instruction& it = code_[ref];
    for (const Ref operand : it.in) {
      use(operand, found);
    }
    const std::optional<Address> base = it.in[0] != kNone ? addresses_[it.in[0]] : std::nullopt;
    if (it.op == Op::buffer) {
      addresses_[ref] = {static_cast<std::size_t>(it.immediate), false};
    } else if (base && (it.op == Op::advance || it.op == Op::pin)) {
      addresses_[ref] = {base->buffer, base->is_pinned || it.op == Op::pin};
    } else if (base && it.op == Op::load) {
      found.reads.insert(base->buffer);
    } else if (base && it.op == Op::store) {
      (base->is_pinned ? found.changes : found.fills).insert(base->buffer);
    }
    found.has_checks = found.has_checks || it.op == Op::check;
    return it.op == Op::region ? survey(code_.region_of(it), found) : time_of(it);
  }

  double survey(const Region& region, Footprint& found) {
    use(region.condition, found);
    for (const Carry& carry : region.carries) {
      use(carry.first, found);
      // Carried addresses take turns between buffers.
      if (const std::optional<Address> address = addresses_[carry.first]) {
        addresses_[carry.variable] = addresses_[carry.result] = {address->buffer, true};
        found.changes.insert(address->buffer);
      }
    }
    double time = 1;
    for (const Ref ref : region.body) {
      time += survey(ref, found);
    }
    for (const Carry& carry : region.carries) {
      use(carry.next, found);
    }
    return time * runs_of(region);
  }

  void use(Ref value, Footprint& found) const {
    if (value != kNone && makers_[value] != kNone) {
      found.operands.insert(value);
    }
  }

  const Region* parallel_loop(Ref ref) const {
    const Region* region = code_[ref].op == Op::region ? &code_.region_of(code_[ref]) : nullptr;
    return region != nullptr && region->is_independent && region->carries.empty() ? region
                                                                                  : nullptr;
  }

  bool has_effects(Ref ref) const {
    const Instruction& it = code_[ref];
    return it.op == Op::store || it.op == Op::check ||
           (it.op == Op::region && std::ranges::any_of(code_.region_of(it).body, [&](Ref inner) {
              return has_effects(inner);
            }));
  }

  /// The parallel loop that ends a body, unless more than a little arithmetic comes before it.
  const Region* only_loop_in(const Region& region) const {
    const auto is_light = [&](Ref ref) {
      return !has_effects(ref) && (code_[ref].op != Op::region ||
                                   code_.region_of(code_[ref]).kind == Region::Kind::branch);
    };
    return std::all_of(region.body.begin(), region.body.end() - 1, is_light)
               ? parallel_loop(region.body.back())
               : nullptr;
  }

  /// An instruction that keeps kNoTask is computed again wherever it is needed.
  void assign_owners() {
    std::vector<std::size_t> settled_from(code_.buffers.size());
    for (std::size_t at = 0; at < top_.size(); ++at) {
      for (const auto* written : {&footprints_[at].fills, &footprints_[at].changes}) {
        std::ranges::for_each(*written, [&](std::size_t buffer) { settled_from[buffer] = at; });
      }
    }
    std::vector<double> chains(top_.size());
    for (std::size_t at = 0; at < top_.size(); ++at) {
      const Footprint& own = footprints_[at];
      bool is_repeated = !own.has_effects() && std::ranges::all_of(own.reads, [&](auto buffer) {
        return settled_from[buffer] <= at;
      });
      for (const Ref operand : own.operands) {
        is_repeated = is_repeated && owners_[makers_[operand]] == kNoTask;
        chains[at] = std::max(chains[at], chains[makers_[operand]]);
      }
      chains[at] += own.time;
      if (is_repeated && chains[at] <= kRepeatedTime) {
        continue;
      }
      const Region* loop = parallel_loop(top_[at]);
      if (loop != nullptr || tasks_.empty() || !tasks_.back().loops.empty()) {
        tasks_.emplace_back();
        members_.emplace_back();
      }
      for (; loop != nullptr; loop = only_loop_in(*loop)) {
        tasks_.back().loops.push_back(loop);
        tasks_.back().threads *= loop->count;
      }
      owners_[at] = static_cast<int>(tasks_.size()) - 1;
      members_.back().insert(at);
    }
  }

  bool gather_operands(int number) {
    Task& task = tasks_[number];
    std::set<std::size_t>& members = members_[number];
    std::set<Ref> imported;
    // From the last, since operands come earlier.
    for (auto member = members.end(); member != members.begin();) {
      for (const Ref value : footprints_[*--member].operands) {
        if (const int owner = owners_[makers_[value]]; owner == kNoTask) {
          members.insert(makers_[value]);
        } else if (owner != number) {
          imported.insert(value);
        }
      }
    }
    for (const Ref value : imported) {
      if (addresses_[value]) {
        return false;
      }
      const auto [entry, is_new] = passed_.try_emplace(value, code_.buffers.size());
      if (is_new) {
        code_.buffers.push_back({Buffer::Role::work, dtype_for(code_[value].type), 1});
        tasks_[owners_[makers_[value]]].exports.push_back({value, entry->second});
      }
      task.imports.push_back({value, entry->second});
    }
    return true;
  }

  void assign_stages() {
    // For each buffer, the first stage that comes after all such accesses so far.
    struct After {
      int reads = 0;
      int fills = 0;
      int changes = 0;
    };
    std::vector<After> after(code_.buffers.size());
    for (std::size_t number = 0; number < tasks_.size(); ++number) {
      Task& task = tasks_[number];
      const Footprint all = complete(task, members_[number]);
      for (const std::size_t buffer : task.buffers) {
        // Fills of one buffer write different elements.
        const bool only_fills = !all.reads.contains(buffer) && !all.changes.contains(buffer);
        const bool writes = all.fills.contains(buffer) || all.changes.contains(buffer);
        task.stage = std::max({task.stage, after[buffer].changes, writes ? after[buffer].reads : 0,
                               only_fills ? 0 : after[buffer].fills});
      }
      const auto note = [&](const std::set<std::size_t>& buffers, int After::* kind) {
        for (const std::size_t buffer : buffers) {
          after[buffer].*kind = std::max(after[buffer].*kind, task.stage + 1);
        }
      };
      note(all.reads, &After::reads);
      note(all.fills, &After::fills);
      note(all.changes, &After::changes);
    }
  }

  /// Gives a task its instructions and what follows from them, and gives their footprint.
  Footprint complete(Task& task, const std::set<std::size_t>& members) const {
    Footprint all;
    for (const std::size_t at : members) {
      const Footprint& own = footprints_[at];
      task.instructions.push_back(top_[at]);
      task.has_checks = task.has_checks || own.has_checks;
      task.time += owners_[at] == kNoTask ? own.time : own.time / static_cast<double>(task.threads);
      all.reads.insert(own.reads.begin(), own.reads.end());
      all.fills.insert(own.fills.begin(), own.fills.end());
      all.changes.insert(own.changes.begin(), own.changes.end());
    }
    std::ranges::for_each(task.imports, [&](Task::Passed each) { all.reads.insert(each.buffer); });
    std::ranges::for_each(task.exports, [&](Task::Passed each) { all.fills.insert(each.buffer); });
    for (const auto* buffers : {&all.reads, &all.fills, &all.changes}) {
      task.buffers.insert(buffers->begin(), buffers->end());
    }
    return all;
  }

  Code& code_;
  const Refs& top_;
  // By value. A maker is a position in the outermost region, and values inside regions have none.
  Refs makers_;
  std::vector<std::optional<Address>> addresses_;
  // By position.
  std::vector<Footprint> footprints_;
  std::vector<int> owners_;

  std::vector<Task> tasks_;
  /// The positions of each task's instructions.
  std::vector<std::set<std::size_t>> members_;
  std::map<Ref, std::size_t> passed_;
};

}  // namespace

std::optional<std::vector<Task>> tasks_of(Code& code) { return Splitter(code).run(); }

}  // namespace tendril::detail::scalar
