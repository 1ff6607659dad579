#include "io/fields.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "io/errors.hpp"

namespace tendril::io::detail {
namespace {

constexpr std::array<std::string_view, 4> kPrefixes = {"tendril.field.", "tendril.empty.",
                                                       "tendril.alternative.", "tendril.data."};
constexpr std::string_view kVersionKey = "tendril.version";
constexpr std::string_view kVersion = "1";

/// Calls `function` with a zero of the first `Number` that has `bytes`, or else of the last.
template <class Number, class... Wider, class Function>
auto with_size(std::size_t bytes, const Function& function) {
  if constexpr (sizeof...(Wider) > 0) {
    if (bytes != sizeof(Number)) {
      return with_size<Wider...>(bytes, function);
    }
  }
  return function(Number());
}

template <class Function>
auto with_number(FieldType type, const Function& function) {
  if (type.kind == FieldType::kFloating) {
    return with_size<float, double, long double>(type.bytes, function);
  }
  if (type.kind == FieldType::kSigned) {
    return with_size<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(type.bytes, function);
  }
  return with_size<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type.bytes, function);
}

template <class Number>
std::string format_item_as(const Tensor& tensor) {
  const auto number = tensor.item<Number>();
  return format_number(field_type<Number>(), &number);
}

}  // namespace

// Numbers are copied as bytes because the field may be an enum, or another type of the same size.

std::string format_number(FieldType type, const void* number) {
  return with_number(type, [&](auto value) {
    std::memcpy(&value, number, sizeof(value));
    if (type.kind == FieldType::kBool) {
      return std::string(value != 0 ? "true" : "false");
    }
    std::array<char, 64> text{};
    return std::string(text.data(),
                       std::to_chars(text.data(), text.data() + text.size(), value).ptr);
  });
}

bool parse_number(FieldType type, std::string_view text, void* number) {
  if (type.kind == FieldType::kBool) {
    if (text != "true" && text != "false") {
      return false;
    }
    text = text == "true" ? "1" : "0";
  }
  return with_number(type, [&](auto value) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    const bool is_whole = error == std::errc() && end == text.data() + text.size();
    if (is_whole) {
      std::memcpy(number, &value, sizeof(value));
    }
    return is_whole;
  });
}

bool parse_shape(std::string_view text, Shape& shape) {
  if (!text.starts_with('[') || !text.ends_with(']')) {
    return false;
  }
  text = text.substr(1, text.size() - 2);
  Shape sizes;
  for (std::int64_t size = 0; !text.empty(); sizes.push_back(size)) {
    const std::size_t end = text.find(", ");
    if (!parse_number(field_type<std::int64_t>(), text.substr(0, end), &size)) {
      return false;
    }
    text = end == std::string_view::npos ? "" : text.substr(end + 2);
  }
  shape = std::move(sizes);
  return true;
}

void store(Metadata& metadata, Record record, std::string_view name, std::string text) {
  metadata[std::string(kVersionKey)] = std::string(kVersion);
  metadata[std::string(kPrefixes[static_cast<std::size_t>(record)]).append(name)] = std::move(text);
}

Metadata stored(const Metadata& metadata, Record record) {
  const auto version = metadata.find(std::string(kVersionKey));
  if (version != metadata.end() && version->second != kVersion) {
    fail<FileError>("its fields have layout version ", quote(version->second),
                    ", and this release reads version ", kVersion,
                    "; use a later Tendril, or io::load for the tensors alone");
  }
  const std::string_view prefix = kPrefixes[static_cast<std::size_t>(record)];
  Metadata found;
  for (const auto& [key, text] : metadata) {
    if (key.starts_with(prefix)) {
      found.emplace(key.substr(prefix.size()), text);
    }
  }
  return found;
}

Layout marked_layout(const Metadata& metadata) {
  const auto mark = metadata.find(kMarkKey);
  return mark != metadata.end() && mark->second == mark_of(Layout::torch) ? Layout::torch
                                                                          : Layout::tendril;
}

bool may_be_from_torch(const Metadata& metadata) {
  const auto format = metadata.find("format");
  // The first release wrote no mark, but did write a version beside any fields.
  return format != metadata.end() && format->second == "pt" && !metadata.contains(kMarkKey) &&
         !metadata.contains(std::string(kVersionKey));
}

std::optional<std::string> canonical_text(FieldType type, std::string_view text) {
  if (type.kind == FieldType::kString) {
    return std::string(text);
  }
  if (type.kind == FieldType::kShape) {
    Shape shape;
    return parse_shape(text, shape) ? std::optional(field_text(shape)) : std::nullopt;
  }
  long double widest = 0;
  return parse_number(type, text, &widest) ? std::optional(format_number(type, &widest))
                                           : std::nullopt;
}

std::string format_item(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  return dtype == bool_             ? format_item_as<bool>(tensor)
         : is_floating(dtype)       ? format_item_as<double>(tensor)
         : is_signed_integer(dtype) ? format_item_as<std::int64_t>(tensor)
                                    : format_item_as<std::uint64_t>(tensor);
}

std::string to_string(FieldType type) {
  if (type.kind == FieldType::kShape) {
    return "Shape";
  }
  if (type.kind == FieldType::kBool || type.kind == FieldType::kString) {
    return type.kind == FieldType::kBool ? "bool" : "string";
  }
  const std::string_view kind = type.kind == FieldType::kFloating ? "float"
                                : type.kind == FieldType::kSigned ? "int"
                                                                  : "uint";
  return concatenate(kind, 8 * type.bytes);
}

}  // namespace tendril::io::detail
