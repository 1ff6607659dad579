#include "core/tracer.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/fail.hpp"
#include "base/fork_safe_mutex.hpp"
#include "core/capture_log.hpp"

namespace tendril::detail {
namespace {

/// The tags of the interpreters that exist, on any thread.
class LiveTags {
 public:
  /// Never destroyed, so transforms work while the process exits.
  static LiveTags& instance() {
    static auto* const tags = new LiveTags;
    return *tags;
  }

  std::uint64_t add() {
    const std::scoped_lock lock(mutex_);
    return tags_.emplace_back(++last_);
  }

  void remove(std::uint64_t tag) {
    const std::scoped_lock lock(mutex_);
    tags_.erase(std::ranges::lower_bound(tags_, tag));
  }

  bool contains(std::uint64_t tag) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::binary_search(tags_, tag);
  }

 private:
  ForkSafeMutex<LiveTags> mutex_;
  std::vector<std::uint64_t> tags_;
  std::uint64_t last_ = 0;
};

}  // namespace

Interpreter::Interpreter(const TracerKind& kind, bool sees_every_call)
    : kind_(kind),
      parent_(thread_state().chain),
      tag_(LiveTags::instance().add()),
      sees_every_call_(sees_every_call) {}

Interpreter::~Interpreter() { LiveTags::instance().remove(tag_); }

Interpreter* current_interpreter() { return thread_state().chain; }

bool is_in_chain(std::uint64_t tag) {
  const Interpreter* level = thread_state().chain;
  while (level != nullptr && level->tag() != tag) {
    level = level->parent();
  }
  return level != nullptr;
}

bool is_alive(std::uint64_t tag) { return LiveTags::instance().contains(tag); }

Tensor make_example_tracer(const Interpreter& owner, Tensor batch) {
  Tensor tracer = make_tracer(owner, std::move(batch), 0);
  Header& header = header_of(tracer);
  ++header.shape;
  --header.rank;
  header.size = 1;
  for (const std::int64_t size : sizes_of(header)) {
    header.size *= size;
  }
  return tracer;
}

Tensor make_abstract_tracer(const Interpreter& owner, const backend::Spec& spec,
                            std::int32_t index) {
  const std::int64_t size = checked_size(owner.kind().transform, spec.shape);
  const std::size_t bytes = sizeof(TracerHeader) + spec.shape.size() * sizeof(std::int64_t);
  TracerHeader* tracer = new_tracer(owner, bytes, index);
  auto* shape = reinterpret_cast<std::int64_t*>(tracer + 1);
  std::ranges::copy(spec.shape, shape);
  tracer->size = size;
  tracer->shape = shape;
  tracer->dtype = spec.dtype;
  tracer->rank = static_cast<std::uint8_t>(spec.shape.size());
  tracer->device = spec.device;
  return TensorAccess::adopt(tracer);
}

void resolve(const Tensor& tracer, Tensor value) {
  static constexpr TracerKind kResolved{.transform = "jit", .has_real_value = true};
  auto& header = static_cast<TracerHeader&>(header_of(tracer));
  header.value = std::move(value);
  header.kind = &kResolved;
}

const Tensor& settled(std::string_view op, const Tensor& tensor) {
  checked(op, tensor);
  CaptureLog::note_use(tensor);
  const Tensor* current = &tensor;
  while (is_tracer(*current) && !is_in_chain(tracer_of(*current).tag)) {
    const TracerHeader& tracer = tracer_of(*current);
    if (tracer.tag == thread_state().pulling_tag || is_alive(tracer.tag)) {
      throw_captured(op, *tracer.kind);
    }
    if (tracer.kind->is_placeholder) {
      fail<TransformError>(op, ": a tensor of shape ", current->shape(), " comes from ",
                           tracer.kind->transform, " and has no values; ", tracer.kind->remedy);
    }
    if (!tracer.kind->has_real_value || tracer.kind->ends_with_call) {
      fail<TransformError>(op, ": a tensor of shape ", current->shape(), " was traced by ",
                           tracer.kind->transform,
                           " and is used after that call ended; return it from the function "
                           "instead of keeping it, or for a custom rule, pass it as an argument");
    }
    current = &tracer.value;
  }
  return *current;
}

bool is_concrete(const Tensor& tensor) {
  return !is_tracer(tensor) ||
         (tracer_of(tensor).kind->has_real_value && is_concrete(tracer_of(tensor).value));
}

const TracerKind& unreadable_kind(const Tensor& tensor) {
  const TracerHeader& tracer = tracer_of(tensor);
  return tracer.kind->has_real_value ? unreadable_kind(tracer.value) : *tracer.kind;
}

const Tensor& concrete(std::string_view op, const Tensor& tensor) {
  const Tensor& current = settled(op, tensor);
  if (!is_concrete(current)) {
    const TracerKind& kind = unreadable_kind(current);
    fail<TransformError>(op, ": a tensor of shape ", tensor.shape(), " is traced by ",
                         kind.transform, " and has no single value to read; ", kind.remedy);
  }
  return array_beneath(current);
}

void throw_captured(std::string_view op, const TracerKind& kind) {
  fail<TransformError>(op, ": a tensor that ", kind.transform,
                       " is tracing was captured where that transform cannot follow it. In a "
                       "custom rule, pass it as an argument; on another thread, let that thread "
                       "run its own transform");
}

}  // namespace tendril::detail
