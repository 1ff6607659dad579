#include "state/guards.hpp"

#include <algorithm>
#include <mutex>
#include <tuple>

#include <tendril/detail/settings.hpp>

#include "base/fork_safe_mutex.hpp"
#include "core/address_watch.hpp"
#include "state/overlay.hpp"

namespace tendril::detail {
namespace {

Guards* current_guards() {
  return thread_state().overlay != nullptr ? thread_state().overlay->guards() : nullptr;
}

int state_of(const Guards::Guard& guard) { return guard.token->load(std::memory_order_relaxed); }

bool is_gone(const Guards::Guard& guard) { return state_of(guard) == Watch::kGone; }

}  // namespace

void Watch::use(int state, const Cell* cell) const {
  if (Guards* guards = current_guards()) {
    // Several threads may record with one object.
    static ForkSafeMutex<Watch> mutex;
    const std::scoped_lock lock(mutex);
    if (!token_) {
      token_ = std::make_shared<std::atomic<int>>(state);
    }
    guards->add({token_, state, cell});
  }
}

bool Watch::is_recording() { return current_guards() != nullptr; }

void Watch::require(std::function<bool()> condition) const {
  if (token_) {
    current_guards()->add(
        {token_, 0, nullptr, std::make_shared<const std::function<bool()>>(std::move(condition))});
  }
}

void settings::require_while_alive(const void* object, std::function<bool()> condition) {
  // The log is paused while the library works on copies of its own.
  if (thread_state().capture_log == nullptr) {
    return;
  }
  const auto watch = std::make_shared<AddressWatch>(object, AddressWatch::Reports::kAlways);
  // The object may be the copy of an argument in an inner jit's cache, which any thread can clear.
  const auto safely = std::make_shared<const std::function<bool()>>(
      [watch, asked = std::move(condition)] { return watch->holds_and(asked); });
  current_guards()->add({{watch, &watch->state()}, 0, nullptr, safely});
}

void settings::end_life(const void* object) noexcept { AddressWatch::note_change(object); }

void Guards::expire() { add({std::make_shared<std::atomic<int>>(0), Watch::kNever, nullptr}); }

void Guards::note_birth(const CellPointer& cell) {
  if (Guards* guards = current_guards()) {
    guards->born_.push_back(cell);
  }
}

Cells Guards::finish(std::unordered_set<const Cell*> captured) {
  std::erase_if(guards_, is_gone);
  for (const Guard& guard : guards_) {
    captured.erase(guard.cell);
  }
  if (!captured.empty()) {
    // It destroyed the handles that it read through, as by assigning to their container.
    expire();
  }
  if (std::ranges::any_of(
          guards_, [](const Guard& guard) { return guard.condition && !(*guard.condition)(); })) {
    // It changed a setting of a layer after using it.
    expire();
  }
  const auto key = [](const Guard& guard) {
    return std::tuple(guard.token.get(), guard.expected, guard.condition.get());
  };
  std::ranges::sort(guards_, {}, key);
  guards_.erase(std::ranges::unique(guards_, {}, key).begin(), guards_.end());
  guards_.shrink_to_fit();

  if (!expired()) {
    born_ = decltype(born_)();
  }
  Cells left;
  for (const std::weak_ptr<Cell>& each : born_) {
    if (CellPointer cell = each.lock()) {
      left.push_back(std::move(cell));
    }
  }
  return left;
}

bool Guards::hold() const {
  return std::ranges::all_of(guards_, [](const Guard& guard) {
    return guard.condition ? !is_gone(guard) && (*guard.condition)()
                           : state_of(guard) == guard.expected;
  });
}

bool Guards::expired() const {
  return std::ranges::any_of(guards_, [](const Guard& guard) {
    return guard.expected == Watch::kNever || is_gone(guard);
  });
}

void Guards::pass_outwards() const {
  if (Guards* outer = current_guards()) {
    outer->guards_.insert(outer->guards_.end(), guards_.begin(), guards_.end());
    outer->born_.insert(outer->born_.end(), born_.begin(), born_.end());
  }
}

}  // namespace tendril::detail
