#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <tendril/detail/cell_handle.hpp>
#include <tendril/detail/pooled.hpp>

#include "state/draws.hpp"

namespace tendril::detail {

/// Where in the nesting of transforms something was made: the numbers of the thread's outermost and
/// innermost overlays at that time, or zeros.
struct Birth {
  std::uint64_t root = 0;
  std::uint64_t level = 0;
};

/// What the handles of one Variable share.
class Cell {
 public:
  Cell(const Kind& kind, Tensor value, CellTraits traits);

  const Kind& kind() const { return kind_; }
  const Birth& birth() const { return birth_; }
  const std::vector<std::string>& tags() const { return tags_; }
  bool is_frozen() const { return frozen_; }
  bool may_be_frozen() const { return may_be_frozen_; }
  bool is_tied() const { return tied_.load(std::memory_order_relaxed); }
  void tie() { tied_.store(true, std::memory_order_relaxed); }
  CellTraits traits() const { return {tags_, is_tied(), frozen_, may_be_frozen_}; }

  /// The value beneath all overlays. Use `read` and `write` instead.
  Tensor load() const;
  void store(Tensor value);

  /// Calls `change` with that value itself, while no other thread can reach it.
  template <class Change>
  void modify(const Change& change) {
    const std::scoped_lock lock(mutex_);
    change(value_);
  }

  /// Takes `value` out of the cell if that still holds it, and no other thread is using the cell.
  /// Other threads then wait for as long as the lock lives, which must give the cell a value again.
  std::unique_lock<std::mutex> try_to_empty(const Tensor& value);
  void refill(std::unique_lock<std::mutex> /*lock*/, Tensor value) { value_ = std::move(value); }

  /// For the count of a random stream.
  DrawHistory& draws();
  void forget_draws();

 private:
  const Kind& kind_;
  Birth birth_;
  std::vector<std::string> tags_;
  std::atomic<bool> tied_;
  bool frozen_;
  bool may_be_frozen_;
  mutable std::mutex mutex_;
  Tensor value_;
  std::unique_ptr<DrawHistory> draws_;
};

using CellPointer = std::shared_ptr<Cell>;

CellPointer make_cell(const Kind& kind, Tensor value, CellTraits traits);

/// The content of a cell as this thread's transforms see it.
Tensor read(const CellPointer& cell);
void write(const CellPointer& cell, Tensor value);

using Cells = std::vector<CellPointer>;

PooledVector<Tensor> read_all(const Cells& cells);

/// `values` may go on beyond the last cell.
void write_all(const Cells& cells, const PooledVector<Tensor>& values);

}  // namespace tendril::detail
