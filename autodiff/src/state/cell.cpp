#include "state/cell.hpp"

#include <algorithm>
#include <array>

#include <tendril/ops/creation.hpp>

#include "base/fail.hpp"
#include "base/pool.hpp"
#include "core/array.hpp"
#include "core/capture_log.hpp"
#include "core/census.hpp"
#include "core/tracer.hpp"
#include "state/guards.hpp"
#include "state/overlay.hpp"

namespace tendril::detail {
namespace {

constexpr std::array<std::int64_t, 7> kVacantShape{};

Tensor checked_value(const Kind& kind, Tensor value) {
  if (!value.defined()) {
    throw_undefined_tensor(kind.kind_name());
  }
  return value;
}

}  // namespace

Tensor vacancy() {
  // Never destroyed, so Variables can be made while the process exits.
  static const auto* const vacant = new Tensor(allocate("Variable", kVacantShape, bool_, Device{}));
  return *vacant;
}

Tensor popped_vacancy() {
  static const auto* const vacant = new Tensor(allocate("Variable", kVacantShape, bool_, Device{}));
  return *vacant;
}

bool is_popped(const Tensor& tensor) { return &header_of(tensor) == &header_of(popped_vacancy()); }

bool is_vacancy(const Tensor& tensor) {
  const Header& header = header_of(tensor);
  return header.size == 0 && header.dtype == bool_ && same_sizes(sizes_of(header), kVacantShape);
}

Cell::Cell(const Kind& kind, Tensor value, CellTraits traits)
    : kind_(kind),
      birth_(Overlay::birth_now()),
      tags_(std::move(traits.tags)),
      tied_(traits.tied),
      frozen_(traits.frozen),
      may_be_frozen_(traits.may_be_frozen),
      value_(checked_value(kind, std::move(value))) {}

Tensor Cell::load() const {
  const std::scoped_lock lock(mutex_);
  return value_;
}

void Cell::store(Tensor value) {
  const std::scoped_lock lock(mutex_);
  std::swap(value_, value);
}

std::unique_lock<std::mutex> Cell::try_to_empty(const Tensor& value) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || &header_of(value_) != &header_of(value)) {
    return {};
  }
  value_ = Tensor();
  return lock;
}

DrawHistory& Cell::draws() {
  const std::scoped_lock lock(mutex_);
  if (draws_ == nullptr) {
    draws_ = std::make_unique<DrawHistory>();
  }
  return *draws_;
}

void Cell::forget_draws() {
  std::unique_lock lock(mutex_);
  if (DrawHistory* const history = draws_.get()) {
    lock.unlock();
    history->forget();
  }
}

CellPointer make_cell(const Kind& kind, Tensor value, CellTraits traits) {
  CellPointer cell =
      std::allocate_shared<Cell>(PoolAllocator<Cell>(), kind, std::move(value), std::move(traits));
  Guards::note_birth(cell);
  return cell;
}

Tensor read(const CellPointer& cell) {
  Tensor content;
  {
    const CaptureLog::Pause pause;
    content = Overlay::read(thread_state().overlay, cell);
  }
  // The log has not seen it made, and would take it for a capture.
  if (tree::detail::is_observed()) {
    HandleEvents::made(content);
  }
  return content;
}

void write(const CellPointer& cell, Tensor value) {
  Overlay::write(thread_state().overlay, cell, checked_value(cell->kind(), std::move(value)));
}

Tensors read_all(const Cells& cells) {
  Tensors values;
  for (const CellPointer& cell : cells) {
    values.push_back(settled(cell->kind().kind_name(), read(cell)));
  }
  return values;
}

void write_all(const Cells& cells, const Tensors& values) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    write(cells[i], values[i]);
  }
}

CellHandle::CellHandle(const Kind& kind, Tensor value, CellTraits traits)
    : cell_(make_cell(kind, std::move(value), std::move(traits))) {}

CellHandle::CellHandle(CellPointer cell) noexcept : cell_(std::move(cell)) {}

CellHandle::CellHandle(CellPointer cell, const Tensor& leaf) noexcept : cell_(std::move(cell)) {
  if (is_tracer(leaf)) {
    tracing_ = {tracer_of(leaf).tag, tracer_of(leaf).kind, std::this_thread::get_id()};
  }
}

CellHandle::CellHandle(const CellHandle& other) : cell_(other.cell_), tracing_(other.tracing_) {
  tracing_.is_copy = true;
  other.watch();
}

CellHandle::CellHandle(CellHandle&& other) noexcept
    : cell_(std::move(other.cell_)), tracing_(other.tracing_) {
  other.watch_.end();
}

CellHandle& CellHandle::operator=(const CellHandle& other) {
  if (this != &other) {
    *this = CellHandle(other);
  }
  return *this;
}

CellHandle& CellHandle::operator=(CellHandle&& other) noexcept {
  if (this == &other) {
    return *this;
  }
  if (cell_ != other.cell_) {
    watch_.end();
    watch_.assign(0);
  }
  cell_ = std::move(other.cell_);
  tracing_ = other.tracing_;
  tracing_.is_copy = true;
  other.watch_.end();
  return *this;
}

CellHandle::~CellHandle() {
  if (tree::detail::is_observed()) {
    count_in_census();
  }
}

const CellPointer& CellHandle::cell() const {
  if (!cell_) {
    fail<ValueError>("Variable: it has been moved from; assign another to it first");
  }
  if (tracing_.tag != 0 && !is_in_chain(tracing_.tag)) [[unlikely]] {
    require_in_reach();
  }
  watch();
  return cell_;
}

void CellHandle::require_in_reach() const {
  const std::string_view name = cell_->kind().kind_name();
  const std::string_view transform = tracing_.kind->transform;
  if (tracing_.thread != std::this_thread::get_id() && is_alive(tracing_.tag)) {
    fail<TransformError>(name, ": it belongs to an argument of ", transform,
                         ", which cannot follow it to another thread. Let each thread run its own "
                         "transform, and add up the results");
  }
  if (!tracing_.is_copy && !tracing_.kind->has_real_value && !is_alive(tracing_.tag)) {
    fail<TransformError>(name, ": it belongs to an argument of ", transform,
                         ", and is used after that call has ended. Give a custom rule or a hook "
                         "its value as an argument");
  }
}

const Watch& CellHandle::watch() const {
  // What a custom rule keeps of a recording's own arguments is no capture.
  const Overlay* overlay = thread_state().overlay;
  const Guards* guards = overlay != nullptr ? overlay->guards() : nullptr;
  if (guards != nullptr && cell_ && (tracing_.is_copy || !guards->encloses(tracing_.tag))) {
    watch_.use(0, cell_.get());
  }
  return watch_;
}

Tensor CellHandle::content() const { return read(cell()); }

Tensor CellHandle::value() const {
  Tensor found = content();
  if (is_vacancy(found)) {
    fail<ValueError>(cell_->kind().kind_name(),
                     ": it has no value; give it one with set, or ask has_value first");
  }
  return found;
}

void CellHandle::set(Tensor value) const {
  write(cell(), std::move(value));
  cell_->forget_draws();
}

CellTraits CellHandle::traits() const { return cell()->traits(); }

void CellHandle::tie() const { cell()->tie(); }

}  // namespace tendril::detail
