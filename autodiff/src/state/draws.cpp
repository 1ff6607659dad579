#include "state/draws.hpp"

#include <tendril/ops/elementwise.hpp>

#include "core/capture_log.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {

Tensor DrawHistory::Turn::start(const Tensor& count) const {
  DrawHistory& history = *history_;
  if (!history.reached_.defined() || is_tracer(count) || count.ndim() != 0) {
    return count;
  }
  history.is_shared_ = history.is_shared_ || history.last_thread_ != std::this_thread::get_id();
  return history.is_shared_ ? maximum(count, history.reached_.to(count.device())) : count;
}

void DrawHistory::Turn::finish(const Tensor& count) const {
  if (!is_tracer(count) && count.ndim() == 0) {
    history_->reached_ = count;
    history_->last_thread_ = std::this_thread::get_id();
  }
}

void DrawHistory::forget() {
  const CaptureLog::Pause pause;
  const std::scoped_lock lock(mutex_);
  reached_ = Tensor();
  is_shared_ = false;
}

}  // namespace tendril::detail
