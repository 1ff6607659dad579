// The cache of a jitted function.

#include <algorithm>
#include <iostream>
#include <map>
#include <mutex>

#include <tendril/detail/stepping.hpp>
#include <tendril/transforms/jit.hpp>

#include "base/counters.hpp"
#include "base/fail.hpp"
#include "control/call.hpp"
#include "core/tracer.hpp"
#include "transforms/exporting.hpp"
#include "transforms/jit_entry.hpp"
#include "transforms/recording_lock.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "jit";
constexpr int kRecordingsToWarnAt = 8;

using Entry = std::shared_ptr<const JitEntry>;

}  // namespace

class JitCache::Entries {
 public:
  explicit Entries(std::size_t capacity) : capacity_(capacity) {}

  Entry find_or_record(FlatFunction function, const FlatTrees& arguments, const Tensors& leaves) {
    if (Entry found = find(arguments, leaves)) {
      return found;
    }
    // One at a time, so that a signature is recorded once and the function need not be thread-safe.
    // Calls that have a recording go on meanwhile.
    const std::scoped_lock lock(recording_);
    if (Entry found = find(arguments, leaves)) {
      return found;
    }
    Entry entry = record(function, arguments, leaves, Outlook::optimistic);
    note_static_changes(arguments);
    if (entry->expired() && ++unkept_ == kRecordingsToWarnAt) {
      std::cerr
          << "tendril: jit records a function on every call, because it assigns to a Flag, "
             "a Variable, a Tensor or a setting that it captures. Keep what changes in a Variable "
             "and use set, and switch modes outside it\n";
    }
    insert(entry);
    return entry;
  }

  /// The recording that takes the place of `optimistic` where that would or did meet a NaN.
  Entry careful(const JitEntry& optimistic, FlatFunction function, const FlatTrees& arguments,
                const Tensors& leaves) {
    const auto known = [&] {
      const std::scoped_lock lock(mutex_);
      return optimistic.careful;
    };
    if (Entry found = known(); found != nullptr && found->serves(arguments, leaves)) {
      return found;
    }
    const std::scoped_lock recording(recording_);
    optimistic.closure().undo_assignments();
    Entry entry = record(function, arguments, leaves, Outlook::careful);
    Entry replaced;
    const std::scoped_lock lock(mutex_);
    replaced = std::exchange(optimistic.careful, entry);
    return entry;
  }

  Entry most_recent() const {
    const std::scoped_lock lock(mutex_);
    return entries_.empty() ? nullptr : entries_.front();
  }

  std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return entries_.size();
  }

  void clear() {
    std::vector<Entry> dropped;
    const std::scoped_lock lock(mutex_);
    dropped.swap(entries_);
  }

 private:
  static Entry record(FlatFunction function, const FlatTrees& arguments, const Tensors& leaves,
                      Outlook outlook) {
    const TimedScope timed(kOp, "recording_seconds");
    Entry entry = std::make_shared<JitEntry>(function, arguments, leaves, outlook);
    count_event(kOp, "recordings");
    return entry;
  }

  Entry find(const FlatTrees& arguments, const Tensors& leaves) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(
        entries_, [&](const Entry& entry) { return entry->serves(arguments, leaves); });
    if (found == entries_.end()) {
      return nullptr;
    }
    std::rotate(entries_.begin(), found, found + 1);
    return entries_.front();
  }

  void insert(const Entry& entry) {
    // Users' objects die with an entry, and their destructors must not run under the lock.
    std::vector<Entry> before;
    const std::scoped_lock lock(mutex_);
    before = joined_lists(std::vector{entry}, entries_);
    entries_.clear();
    for (const Entry& each : before) {
      if (entries_.size() < capacity_ && !each->expired()) {
        entries_.push_back(each);
      }
    }
  }

  /// Counts a recording against each piece of static data that differs from the recording before.
  void note_static_changes(const FlatTrees& arguments) {
    for (std::size_t i = 0; i < std::min(arguments.trees.size(), last_recorded_.size()); ++i) {
      const FlatTrees::Tree& tree = arguments.trees[i];
      for (const std::string& path : differences(last_recorded_[i].structure, tree.structure)) {
        const std::string name = describe(arguments, tree) + (path.empty() ? "" : " at " + path);
        if (++changes_[name] + 1 == kRecordingsToWarnAt) {
          std::cerr << concatenate("tendril: jit has recorded a function ", kRecordingsToWarnAt,
                                   " times because ", name,
                                   " keeps changing. It is static data; pass a Tensor instead\n");
        }
      }
    }
    last_recorded_ = arguments.trees;
  }

  std::size_t capacity_;
  mutable std::mutex mutex_;
  /// The most recently used first.
  std::vector<Entry> entries_;

  RecordingLock recording_;
  PooledVector<FlatTrees::Tree> last_recorded_;
  std::map<std::string, std::int64_t> changes_;
  /// How many recordings could serve only the call that made them.
  std::int64_t unkept_ = 0;
};

JitCache::JitCache(const JitOptions& options)
    : entries_(std::make_unique<Entries>(options.capacity)) {
  if (options.capacity == 0) {
    fail<ValueError>("jit: the capacity must be at least 1");
  }
}

JitCache::~JitCache() = default;

JitCache::Results JitCache::call(FlatFunction function, FlatTrees& arguments) {
  settle(kOp, arguments);
  if (is_exporting()) {
    // Such a recording is of no use to other calls, nor theirs to it.
    const auto entry =
        std::make_shared<JitEntry>(function, arguments, arguments.leaves, Outlook::careful);
    return JitEntry::run(entry, arguments, std::exchange(arguments.leaves, {}));
  }
  Entry entry = entries_->find_or_record(function, arguments, arguments.leaves);
  if (entry->has_checks()) {
    if (entry->is_worth_trying()) {
      // The arguments must last for a second attempt, but a Variable keeps its own value.
      Tensors leaves = arguments.leaves;
      for (const FlatTrees::Slot& slot : arguments.variables) {
        arguments.leaves[slot.leaf] = Tensor();
      }
      try {
        return JitEntry::run(entry, arguments, std::move(leaves));
      } catch (const NanFound&) {
        entry->note_nan();
      }
      for (const FlatTrees::Slot& slot : arguments.variables) {
        arguments.leaves[slot.leaf] = settled(kOp, read(slot.cell));
      }
    }
    entry = entries_->careful(*entry, function, arguments, arguments.leaves);
  }
  return JitEntry::run(entry, arguments, std::exchange(arguments.leaves, {}));
}

bool JitCache::call_directly(Types types, std::span<const Tensor* const> leaves,
                             std::span<Tensor> results) {
  const ThreadState& state = thread_state();
  if (state.chain != nullptr || state.overlay != nullptr || state.capture_log != nullptr) {
    return false;
  }
  const Entry entry = entries_->most_recent();
  const Executable* executable = entry != nullptr ? entry->executable_for(types) : nullptr;
  return executable != nullptr && executable->run_directly(leaves, results);
}

std::string JitCache::program(FlatFunction function, const FlatTrees& arguments) {
  const Entry entry = entries_->find_or_record(function, arguments, settled_leaves(kOp, arguments));
  entry->closure().undo_assignments();
  return executable_of(entry->closure().program()).to_string();
}

std::size_t JitCache::size() const { return entries_->size(); }

void JitCache::clear() { entries_->clear(); }

}  // namespace tendril::detail
