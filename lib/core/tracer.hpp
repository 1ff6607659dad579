#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <tendril/backend/interpreter.hpp>

#include "core/array.hpp"

namespace tendril::detail {

/// The header of a tensor inside a transform. It refers to its interpreter by tag alone, so one
/// that outlives the call keeps neither the interpreter nor a tape alive.
struct TracerHeader : Header {
  std::int32_t index;  ///< Which of the interpreter's values it is, in order of creation.
  std::uint64_t tag;
  const TracerKind* kind;
  Tensor value;  ///< What it wraps, one level down. Undefined if it is abstract.
  Tensor tangent;
};

inline const TracerHeader& tracer_of(const Tensor& tensor) {
  return static_cast<const TracerHeader&>(header_of(tensor));
}

inline bool is_tracer(const Tensor& tensor) { return header_of(tensor).has(Header::kTracer); }

/// What lies beneath all tracers: the array of every example, or an undefined tensor.
inline const Tensor& array_beneath(const Tensor& tensor) {
  const Tensor* inner = &tensor;
  while (inner->defined() && is_tracer(*inner)) {
    inner = &tracer_of(*inner).value;
  }
  return *inner;
}

/// The tracer behind a defined tensor if it belongs to `owner`, or else null.
inline TracerHeader* own_tracer(const Interpreter& owner, const Tensor& tensor) {
  return is_tracer(tensor) && tracer_of(tensor).tag == owner.tag()
             ? &static_cast<TracerHeader&>(header_of(tensor))
             : nullptr;
}

/// A header with one reference in a block of `bytes`. Its shape, dtype and device are left unset.
inline TracerHeader* new_tracer(const Interpreter& owner, std::size_t bytes, std::int32_t index) {
  auto* tracer = new (take_block(bytes)) TracerHeader;
  tracer->references.store(1, std::memory_order_relaxed);
  tracer->flags = Header::kTracer;
  tracer->size_class = size_class_of(bytes);
  tracer->index = index;
  tracer->tag = owner.tag();
  tracer->kind = &owner.kind();
  return tracer;
}

/// A tracer with the shape, dtype and device of `value`.
inline Tensor make_tracer(const Interpreter& owner, Tensor value, std::int32_t index,
                          Tensor tangent = {}) {
  TracerHeader* tracer = new_tracer(owner, sizeof(TracerHeader), index);
  const Header& inner = header_of(value);
  tracer->size = inner.size;
  tracer->shape = inner.shape;
  tracer->dtype = inner.dtype;
  tracer->rank = inner.rank;
  tracer->device = inner.device;
  tracer->value = std::move(value);
  tracer->tangent = std::move(tangent);
  return TensorAccess::adopt(tracer);
}

/// A tracer that looks like one slice of `batch` along its first axis.
Tensor make_example_tracer(const Interpreter& owner, Tensor batch);

/// A tracer without a value.
Tensor make_abstract_tracer(const Interpreter& owner, const backend::Spec& spec,
                            std::int32_t index);

/// Makes such a tracer, whose transform has ended, stand for `value` from now on.
void resolve(const Tensor& tracer, Tensor value);

/// What stands for `tensor` on this thread now: itself, or the value inside tracers of finished
/// transforms. Throws, in the name of `op`, for a tensor that is undefined or out of reach.
const Tensor& settled(std::string_view op, const Tensor& tensor);

/// Whether the interpreter that has this tag is active on this thread.
bool is_in_chain(std::uint64_t tag);

/// Whether it exists, on any thread.
bool is_alive(std::uint64_t tag);

/// Whether there is an array under all of a tensor's tracers, so that it can be read.
bool is_concrete(const Tensor& tensor);

/// For a tensor that is not concrete, the kind of the first tracer that has no real value.
const TracerKind& unreadable_kind(const Tensor& tensor);

/// The array under all of a tensor's tracers. Throws TransformError if one has no real value.
const Tensor& concrete(std::string_view op, const Tensor& tensor);

/// The error for a tracer that is reached from where its transform cannot see.
[[noreturn]] void throw_captured(std::string_view op, const TracerKind& kind);

}  // namespace tendril::detail
