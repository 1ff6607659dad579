#include "base/shared_cache.hpp"

#include <algorithm>
#include <cstdlib>

namespace tendril::detail {

void* SharedCache::take(SizeClass size_class, std::size_t usable) {
  for (std::size_t i = count_; i-- > 0;) {
    if (entries_[i].size_class == size_class) {
      add(size_class);
      return remove(i);
    }
  }
  make_room(size_class, usable);
  return nullptr;
}

void SharedCache::add(SizeClass size_class) {
  in_use_ += bytes_of(size_class);
  peak_ = std::max(peak_, in_use_);
}

void SharedCache::give(void* block, SizeClass size_class, std::size_t usable) {
  const std::size_t bytes = bytes_of(size_class);
  in_use_ -= bytes;
  if (bytes > cache_limit(usable)) {
    std::free(block);
    return;
  }
  while (count_ == entries_.size() || cached_ + bytes > cache_limit(usable)) {
    drop_oldest();
  }
  entries_[count_++] = {block, size_class};
  cached_ += bytes;
}

void SharedCache::clear() {
  while (count_ > 0) {
    std::free(remove(count_ - 1));
  }
  peak_ = in_use_;
  earned_ = 0;
  dropped_at_ = {};
}

void SharedCache::make_room(SizeClass size_class, std::size_t usable) {
  constexpr std::size_t kSlack = 64 << 20;
  if (dropped_at_[size_class] != 0 && dropped_ - dropped_at_[size_class] <= peak_) {
    earned_ = std::min(earned_ + bytes_of(size_class), peak_);
  }
  const std::size_t needed = in_use_ + bytes_of(size_class);
  // A container kills a process that passes its limit, and no allocation fails first.
  const std::size_t most = std::min(std::max(peak_, needed) + kSlack + earned_, usable / 4 * 3);
  while (count_ > 0 && needed + cached_ > most) {
    drop_oldest();
  }
}

void SharedCache::drop_oldest() {
  const SizeClass size_class = entries_[0].size_class;
  dropped_at_[size_class] = dropped_ += bytes_of(size_class);
  std::free(remove(0));
}

void* SharedCache::remove(std::size_t i) {
  const Entry entry = entries_[i];
  std::copy(entries_.data() + i + 1, entries_.data() + count_, entries_.data() + i);
  --count_;
  cached_ -= bytes_of(entry.size_class);
  return entry.block;
}

}  // namespace tendril::detail
