#include "state/overlay.hpp"

#include "core/tracer.hpp"

namespace tendril::detail {
namespace {

std::uint64_t next_level() {
  static std::atomic<std::uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace

void commit(const CellValues& writes) {
  // A value that is out of reach must be found before any cell has changed.
  Tensors values;
  values.reserve(writes.size());
  for (const CellValue& each : writes) {
    values.push_back(settled(each.cell->kind().kind_name(), each.value));
  }
  for (std::size_t i = 0; i < writes.size(); ++i) {
    write(writes[i].cell, std::move(values[i]));
  }
}

Overlay::Overlay(std::optional<Import> import, Guards* guards)
    : parent_(std::exchange(thread_state().overlay, this)), import_(import), guards_(guards) {
  birth_.level = next_level();
  birth_.root = parent_ != nullptr ? parent_->birth_.root : birth_.level;
  if (guards_ == nullptr && parent_ != nullptr) {
    guards_ = parent_->guards_;
  }
}

Birth Overlay::birth_now() {
  return thread_state().overlay != nullptr ? thread_state().overlay->birth_ : Birth{};
}

Overlay::Entry& Overlay::entry_for(const CellPointer& cell) {
  if (const auto found = positions_.find(cell.get()); found != positions_.end()) {
    return entries_[found->second];
  }
  Entry& entry = entries_.emplace_back(Entry{.cell = cell, .value = {}});
  positions_.emplace(cell.get(), entries_.size() - 1);
  return entry;
}

void Overlay::bind(const FlatTrees& arguments, const Tensors& leaves) {
  for (const FlatTrees::Slot& slot : arguments.variables) {
    if (slot.first_leaf == slot.leaf) {
      bind(slot.cell, leaves[slot.leaf]);
    }
  }
}

void Overlay::mark_new(FlatTrees& results) const {
  for (FlatTrees::Slot& slot : results.variables) {
    slot.is_new = owns(*slot.cell);
  }
}

CellValues Overlay::writes() const {
  CellValues found;
  for (const Entry& entry : entries_) {
    if (entry.written) {
      found.push_back({entry.cell, entry.value});
    }
  }
  return found;
}

void Overlay::commit() {
  if (!entries_.empty()) {
    const ScopedValue outside(thread_state().overlay, parent_);
    detail::commit(writes());
  }
}

Tensor Overlay::read(Overlay* innermost, const CellPointer& cell) {
  for (Overlay* level = innermost; level != nullptr && !level->owns(*cell);
       level = level->parent_) {
    if (const auto found = level->positions_.find(cell.get()); found != level->positions_.end()) {
      return level->entries_[found->second].value;
    }
    if (const std::optional<Import>& import = level->import_) {
      Tensor imported = (*import)(cell, read(level->parent_, cell));
      return level->entry_for(cell).value = std::move(imported);
    }
  }
  return cell->load();
}

Tensor* Overlay::place_to_modify(Overlay* innermost, const Cell& cell) {
  for (Overlay* level = innermost; level != nullptr && !level->owns(cell); level = level->parent_) {
    if (const auto found = level->positions_.find(&cell); found != level->positions_.end()) {
      Entry& entry = level->entries_[found->second];
      entry.written = entry.written || (level == innermost && level->is_step_);
      return entry.written ? &entry.value : nullptr;
    }
    if (!level->is_step_) {
      break;
    }
  }
  return nullptr;
}

void Overlay::write(Overlay* innermost, const CellPointer& cell, Tensor value) {
  if (innermost == nullptr || innermost->owns(*cell)) {
    cell->store(std::move(value));
    return;
  }
  Entry& entry = innermost->entry_for(cell);
  entry.value = std::move(value);
  entry.written = true;
}

}  // namespace tendril::detail
