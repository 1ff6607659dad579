#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <mutex>
#include <typeinfo>
#include <vector>

#include "state/lists.hpp"

namespace tendril::detail {

/// What has been derived from one program. Threads may share it, and a copy is empty.
class Memo {
 public:
  /// Tells apart the results of one type.
  struct Key {
    void add(std::int64_t number) { words.push_back(number); }
    void add(const Marks& marks) { words.insert(words.end(), marks.begin(), marks.end()); }

    PooledVector<std::int64_t> words;
  };

  Memo() = default;
  Memo(const Memo& /*other*/) noexcept {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): there is nothing to copy.
  Memo& operator=(const Memo& /*other*/) {
    entries_.clear();
    return *this;
  }

  /// The `T` that has this key. `make` gives it the first time, and may use the memo itself. It
  /// lives as long as the memo, and so must not keep the memo's program alive.
  template <class T, std::invocable Make>
  const T& get(const Key& key, const Make& make) const {
    if (const std::scoped_lock lock(mutex_); const void* found = find(typeid(T), key)) {
      return *static_cast<const T*>(found);
    }
    const std::shared_ptr<const T> made(new T(make()));
    const std::scoped_lock lock(mutex_);
    entries_.push_back({&typeid(T), key, made});
    // Another thread may have been first.
    return *static_cast<const T*>(find(typeid(T), key));
  }

 private:
  struct Entry {
    const std::type_info* type;
    Key key;
    std::shared_ptr<const void> value;
  };

  const void* find(const std::type_info& type, const Key& key) const {
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.key.words == key.words && *entry.type == type;
    });
    return found != entries_.end() ? found->value.get() : nullptr;
  }

  mutable std::mutex mutex_;
  mutable std::vector<Entry> entries_;
};

}  // namespace tendril::detail
