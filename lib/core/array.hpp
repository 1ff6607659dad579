#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include <tendril/backend/primitive.hpp>

#include "base/array_view.hpp"
#include "base/pool.hpp"

namespace tendril::detail {

using backend::Sizes;
using cpu::kMaxRank;

struct Recipe;

/// What is known of an array beyond its elements, from the least to the most. See Note [Constants]
/// in recipe.hpp.
enum class Origin : std::uint8_t {
  data,
  rounded,  ///< A constant whose float64 value is no longer known.
  number,   ///< A C++ number as a 0-d float32 array.
  recipe    ///< A constant with a recipe, or an ingredient of another dtype that has one.
};

/// The header of a tensor that has elements. Its block holds the sizes and the strides next, and
/// then, for a fresh CPU tensor, the elements.
struct ArrayHeader : Header {
  Origin origin = Origin::data;
  std::uint32_t recipe_output;  ///< Which of the recipe's outputs the array is.
  union {
    Recipe* recipe;  ///< A counted reference, under `Origin::recipe`.
    double number;   ///< Under `Origin::number`.
  };
  /// The header that owns the memory: this one, or one that this view holds a reference to.
  ArrayHeader* storage;
  std::byte* memory;  ///< Meaningful in the storage alone.
  std::ptrdiff_t offset;

  std::int64_t* layout() { return reinterpret_cast<std::int64_t*>(this + 1); }
  const std::int64_t* strides() const { return shape + rank; }
  std::byte* data() const { return storage->memory + offset; }
};

inline Header& header_of(const Tensor& tensor) { return *TensorAccess::header(tensor); }

/// Requires a defined tensor that is not a tracer.
inline ArrayHeader& array_of(const Tensor& tensor) {
  return static_cast<ArrayHeader&>(header_of(tensor));
}

/// Throws ValueError in the name of `op` for a default or moved-from tensor.
inline const Header& checked(std::string_view op, const Tensor& tensor) {
  if (!tensor.defined()) {
    throw_undefined_tensor(op);
  }
  return header_of(tensor);
}

inline Sizes sizes_of(const Header& header) { return {header.shape, header.rank}; }

inline bool same_sizes(Sizes a, Sizes b) {
  if (a.size() != b.size()) {
    return false;
  }
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis]) {
      return false;
    }
  }
  return true;
}

inline cpu::ArrayView view_of(const Tensor& tensor) {
  const ArrayHeader& array = array_of(tensor);
  return {array.data(), array.shape, array.strides(),          array.size,
          array.rank,   array.dtype, array.has(Header::kDense)};
}

/// The elements of a CPU tensor.
template <class T>
T* elements_of(const Tensor& tensor) {
  return reinterpret_cast<T*>(array_of(tensor).data());
}

/// The number of elements. Throws ShapeError in the name of `op` for a negative size, too many axes
/// or more elements than 64 bits can address.
std::int64_t checked_size(std::string_view op, Sizes shape);

constexpr std::size_t header_bytes(std::size_t rank) {
  return sizeof(ArrayHeader) + 2 * rank * sizeof(std::int64_t);
}

/// A header with one reference in a block of `bytes`. Its layout and memory are left to the caller.
inline ArrayHeader* new_header(std::size_t bytes, std::size_t rank, std::int64_t size,
                               DType dtype) {
  auto* header = new (take_block(bytes)) ArrayHeader;
  header->size = size;
  header->shape = header->layout();
  header->references.store(1, std::memory_order_relaxed);
  header->dtype = dtype;
  header->rank = static_cast<std::uint8_t>(rank);
  header->size_class = size_class_of(bytes);
  header->storage = header;
  header->offset = 0;
  return header;
}

inline void set_dense_layout(ArrayHeader& header, Sizes shape) {
  std::int64_t* layout = header.layout();
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    layout[axis] = shape[axis];
    layout[shape.size() + axis] = stride;
    stride *= shape[axis];
  }
}

/// A dense CPU tensor with uninitialised elements, in one block. `size` is that of a valid `shape`.
[[gnu::always_inline]] inline Tensor allocate_host(Sizes shape, std::int64_t size, DType dtype) {
  const std::size_t start = (header_bytes(shape.size()) + kBlockAlignment - 1) & -kBlockAlignment;
  const auto bytes = static_cast<std::size_t>(size * itemsize(dtype));
  ArrayHeader* header = new_header(start + bytes, shape.size(), size, dtype);
  header->flags = Header::kDense | Header::kHost | Header::kWritable;
  header->memory = reinterpret_cast<std::byte*>(header) + start;
  set_dense_layout(*header, shape);
  return TensorAccess::adopt(header);
}

/// `backend::allocate`, with errors in the name of `op`.
Tensor allocate(std::string_view op, Sizes shape, DType dtype, Device device = {});

/// Another look at the memory of `base`, starting `offset` elements from its first.
Tensor make_view(const Tensor& base, Sizes shape, Sizes strides, std::int64_t offset = 0);

/// The same for a dense `base` and a dense `shape` of its size.
Tensor make_dense_view(const Tensor& base, Sizes shape);

/// The offsets, in elements, of the lowest element and of one past the highest.
struct Extent {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

Extent extent_of(Sizes shape, Sizes strides);

inline bool is_sole_owner(const Header& header) {
  return header.references.load(std::memory_order_acquire) == 1;
}

/// Whether an op that was given this array as an rvalue may write over it unseen.
inline bool is_reusable(const ArrayHeader& array) {
  const ArrayHeader& storage = *array.storage;
  return is_sole_owner(array) && array.has(Header::kDense) && storage.has(Header::kWritable) &&
         storage.size == array.size && is_sole_owner(storage);
}

/// The caller's own tensor behind a donated input.
inline Tensor& donor(const backend::Input& input) { return const_cast<Tensor&>(*input); }

}  // namespace tendril::detail
