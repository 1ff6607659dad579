#pragma once

#include <cstddef>

namespace tendril::detail {

/// Uninitialised working memory from the pool, aligned to 64 bytes.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  template <class T>
  T* as() const {
    return static_cast<T*>(memory_);
  }

 private:
  void* memory_;
};

}  // namespace tendril::detail
