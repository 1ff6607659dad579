// Tensors from the user's own numbers: braced lists, ranges and pointers.

#include "core/evaluate.hpp"
#include "cpu/layout/copy.hpp"
#include "ops/family.hpp"

namespace tendril::detail {
namespace {

/// What the leaves of a literal have in common.
struct Survey {
  std::optional<DType> numbers;
  std::optional<DType> tensors;
  Device device;

  void visit(const Literal& literal) {
    if (!literal.leaf) {
      for (const Literal& entry : std::span(literal.first, literal.count)) {
        visit(entry);
      }
    } else if (literal.leaf->is_tensor()) {
      const Header& header = checked("tensor", literal.leaf->tensor());
      tensors = tendril::result_type(tensors.value_or(header.dtype), header.dtype);
      device = header.device;
    } else {
      numbers = tendril::result_type(numbers.value_or(literal.dtype), literal.dtype);
    }
  }

  DType dtype() const {
    if (!tensors) {
      return numbers.value_or(default_dtype());
    }
    if (!numbers || numbers == bool_) {
      return *tensors;
    }
    if (is_complex(*numbers)) {
      return complex_dtype(*tensors);
    }
    return result_type(*tensors, is_floating(*numbers) ? Scalar(0.0) : Scalar(0));
  }
};

Shape shape_of(const Literal& literal) {
  if (literal.leaf) {
    return literal.leaf->is_tensor() ? literal.leaf->tensor().shape() : Shape{};
  }
  const Shape entry_shape = literal.count == 0 ? Shape{} : shape_of(literal.first[0]);
  for (std::size_t i = 1; i < literal.count; ++i) {
    if (const Shape other = shape_of(literal.first[i]); other != entry_shape) {
      fail<ShapeError>("tensor: the list is ragged: entry 0 has shape ", entry_shape,
                       ", but entry ", i, " has ", other);
    }
  }
  return with_leading(static_cast<std::int64_t>(literal.count), entry_shape);
}

void store_numbers(const Literal& literal, DType dtype, std::byte*& next) {
  if (literal.leaf) {
    check_fits("tensor", literal.leaf->number(), dtype);
    store(next, dtype, literal.leaf->number());
    if (is_complex(dtype)) {
      store(next + itemsize(dtype) / 2, component_dtype(dtype), literal.imaginary);
    }
    next += itemsize(dtype);
  }
  for (const Literal& entry : std::span(literal.first, literal.count)) {
    store_numbers(entry, dtype, next);
  }
}

/// Goes through ops, so that transforms follow the tensors in the list.
Tensor stacked(const Literal& literal, DType dtype, Device device) {
  if (literal.leaf) {
    return is_complex(literal.dtype)
               ? complex(as_tensor("tensor", *literal.leaf, component_dtype(dtype), device),
                         literal.imaginary)
               : as_tensor("tensor", *literal.leaf, dtype, device);
  }
  std::vector<Tensor> entries;
  for (const Literal& entry : std::span(literal.first, literal.count)) {
    entries.push_back(stacked(entry, dtype, device));
  }
  return entries.empty() ? backend::zeros({{0}, dtype, device}) : stack(entries);
}

}  // namespace

Tensor from_literal(const Literal& literal, std::optional<DType> dtype) {
  Survey survey;
  survey.visit(literal);
  const Shape shape = shape_of(literal);
  const DType chosen = dtype.value_or(survey.dtype());
  if (is_complex(survey.dtype()) && !is_complex(chosen)) {
    throw_complex("tensor");
  }
  if (survey.tensors) {
    return stacked(literal, chosen, survey.device);
  }
  Tensor result = allocate("tensor", shape, chosen);
  std::byte* next = array_of(result).data();
  store_numbers(literal, chosen, next);
  return result.to(default_device());
}

Tensor from_memory(const void* data, DType from, std::optional<std::size_t> count,
                   const Shape* shape, std::optional<DType> dtype) {
  const DType to = dtype.value_or(from);
  const Shape flat{count.value_or(0)};
  const Shape& wanted = shape != nullptr ? *shape : flat;
  const bool converts_later = is_complex(to) != is_complex(from) ||
                              (is_integer(to) && tendril::result_type(from, to) != to);
  Tensor result = allocate("tensor", count ? fitted_shape("tensor", wanted, flat) : wanted,
                           converts_later ? from : to);
  if (result.size() > 0) {
    if (data == nullptr) {
      fail<ValueError>("tensor: the pointer is null, but shape ", wanted, " needs elements");
    }
    cpu::convert(array_of(result).data(), result.dtype(), data, from, result.size());
    check_all_fit("tensor", result, to);
  }
  return result.astype(to).to(default_device());
}

}  // namespace tendril::detail

tendril::Tensor tendril::tensor(std::initializer_list<detail::Literal> values, const Shape& shape,
                                std::optional<DType> dtype) {
  const Tensor listed = tensor(values, dtype);
  return reshape(listed, detail::fitted_shape("tensor", shape, backend::sizes(listed)));
}
