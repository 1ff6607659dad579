// From raw arrays to tensors.

#include <cstring>
#include <exception>

#include <tendril/detail/raw_trees.hpp>

#include "base/fail.hpp"
#include "core/external.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::detail {
namespace {

Tensor wrap(std::string_view op, RawSource& source) {
  if (index_of(source.dtype) >= kDTypeCount) {
    fail<DTypeError>(op, ": ", index_of(source.dtype), " is not the number of a dtype");
  }
  RawView& view = source.view;
  return wrap_external(view.data, source.dtype, view.shape, view.strides, std::move(view.owner),
                       {.op = op, .valid_bools = source.has_constant_dtype});
}

Tensor storage_of(const Tensor& view) {
  ArrayHeader* storage = array_of(view).storage;
  retain(*storage);
  return TensorAccess::adopt(storage);
}

/// Views find their memory through the storage, so they all follow it to the copy.
void move_to_own_memory(ExternalHeader& storage) {
  const auto bytes = static_cast<std::size_t>(storage.size * itemsize(storage.dtype));
  auto copy = std::make_shared<const Scratch>(bytes);
  std::memcpy(copy->as<std::byte>(), storage.memory, bytes);
  storage.memory = copy->as<std::byte>();
  storage.owner = std::move(copy);
}

}  // namespace

Tensor independent_tensor(std::string_view op, RawSource source) {
  Tensor wrapped = wrap(op, source);
  if (!is_borrowed(wrapped)) {
    return wrapped;
  }
  Tensor copy = allocate(op, source.view.shape, source.dtype);
  cpu::copy(view_of(copy), view_of(wrapped));
  return copy;
}

Tensor BorrowScope::borrow(std::string_view op, RawSource source) {
  Tensor wrapped = wrap(op, source);
  if (is_borrowed(wrapped)) {
    storages_.push_back(storage_of(wrapped));
  }
  return wrapped;
}

void BorrowScope::end() {
  for (; !storages_.empty(); storages_.pop_back()) {
    auto& storage = static_cast<ExternalHeader&>(array_of(storages_.back()));
    if (!is_sole_owner(storage)) {
      move_to_own_memory(storage);
    }
  }
}

BorrowScope::~BorrowScope() {
  try {
    end();
  } catch (const std::bad_alloc&) {
    std::terminate();
  }
}

}  // namespace tendril::detail
