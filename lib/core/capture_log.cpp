#include "core/capture_log.hpp"

#include "core/tracer.hpp"

namespace tendril::detail {

void CaptureLog::Findings::undo() const {
  for (const Assignment& each : assignments) {
    if (each.watch->holds()) {
      *each.target = each.previous;
    }
  }
}

CaptureLog::CaptureLog(std::uint64_t first_tag, Findings& findings)
    : first_tag_(first_tag),
      findings_(findings),
      outer_(std::exchange(thread_state().capture_log, this)) {}

CaptureLog::~CaptureLog() {
  report([](CaptureLog& log) {
    for (auto& [object, capture] : std::exchange(log.captures_, {})) {
      if (!capture.assigned) {
        // One that another thread has changed meanwhile has a watch that has ended.
        log.findings_.watches.push_back(std::move(capture.watch));
        continue;
      }
      log.findings_.changes_captures = true;
      if (capture.is_tensor) {
        log.findings_.assignments.push_back({static_cast<Tensor*>(const_cast<void*>(object)),
                                             std::move(capture.previous),
                                             std::move(capture.watch)});
      }
    }
  });
  thread_state().capture_log = outer_;
}

template <std::invocable<CaptureLog&> Event>
void CaptureLog::report(const Event& event) noexcept {
  if (CaptureLog* const log = thread_state().capture_log) {
    const Pause pause;
    try {
      event(*log);
    } catch (const std::bad_alloc&) {
      // The log is incomplete, so nothing may rely on it.
      log->findings_.changes_captures = true;
    }
  }
}

bool CaptureLog::comes_from_outside(const Tensor& tensor) const {
  return tensor.defined() && (!is_tracer(tensor) || tracer_of(tensor).tag < first_tag_);
}

bool CaptureLog::is_capture(const Tensor& tensor) const {
  return comes_from_outside(tensor) && !born_.contains(&tensor);
}

void CaptureLog::add_birth(const Tensor& tensor, const Tensor& content) {
  // No capture can come to have this address, so the entry may outlive the handle.
  for (CaptureLog* log = this; log != nullptr && log->comes_from_outside(content);
       log = log->outer_) {
    log->born_.insert(&tensor);
  }
  if (content.defined() && findings_.changes_captures) {
    captures_.erase(&tensor);
  }
}

void CaptureLog::add_read(const void* object, bool is_tensor) {
  if (!captures_.contains(object)) {
    captures_[object] = {std::make_shared<AddressWatch>(object), {}, is_tensor};
  }
}

void CaptureLog::add_change(const Tensor& tensor, bool assigned) {
  Capture& capture = captures_[&tensor];
  if (!capture.previous.defined()) {
    capture.previous = tensor;
  }
  capture = {std::make_shared<AddressWatch>(&tensor), std::move(capture.previous), true, assigned};
  findings_.changes_captures = true;
}

void CaptureLog::add_use(const Tensor& tensor) noexcept {
  report([&](CaptureLog& log) {
    if (log.is_capture(tensor)) {
      log.add_read(&tensor, true);
    }
  });
}

constinit const tree::detail::Observer CaptureLog::kStaticObserver{
    .read =
        [](const void* object) noexcept {
          report([&](CaptureLog& log) { log.add_read(object, false); });
        },
    .assigned =
        [](const void* object) noexcept {
          AddressWatch::note_change(object);
          report([&](CaptureLog& log) {
            if (const auto found = log.captures_.find(object); found != log.captures_.end()) {
              found->second.assigned = true;
            }
          });
        },
    .destroyed =
        [](const void* object) noexcept {
          AddressWatch::note_change(object);
          report([&](CaptureLog& log) { log.captures_.erase(object); });
        },
};

void HandleEvents::made(const Tensor& tensor) noexcept {
  CaptureLog::report([&](CaptureLog& log) { log.add_birth(tensor, tensor); });
}

void HandleEvents::copied(const Tensor& from, const Tensor& to) noexcept {
  CaptureLog::note_use(from);
  made(to);
}

void HandleEvents::moving(const Tensor& from, const Tensor& to) noexcept {
  AddressWatch::note_change(&from);
  CaptureLog::report([&](CaptureLog& log) {
    if (log.is_capture(from) || log.captures_.contains(&from)) {
      log.add_change(from, false);
    }
    log.add_birth(to, from);
  });
}

void HandleEvents::assigning(const Tensor& from, const Tensor& to) noexcept {
  AddressWatch::note_change(&from);
  AddressWatch::note_change(&to);
  CaptureLog::report([&](CaptureLog& log) {
    if (log.is_capture(from) || log.captures_.contains(&from)) {
      log.add_change(from, false);
    }
    if (log.is_capture(to) || log.captures_.contains(&to)) {
      log.add_change(to, from.defined());
    } else {
      log.add_birth(to, from);
    }
  });
}

void HandleEvents::destroyed(const Tensor& tensor) noexcept {
  AddressWatch::note_change(&tensor);
  CaptureLog::report([&](CaptureLog& log) {
    if (log.captures_.erase(&tensor) > 0) {
      log.findings_.changes_captures = true;
    }
  });
}

}  // namespace tendril::detail
