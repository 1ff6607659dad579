#include "io/npy_header.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/array_view.hpp"
#include "io/errors.hpp"

namespace tendril::io::detail {
namespace {

constexpr std::uint32_t kMaxHeaderBytes = 16 << 20;

/// NumPy has no bfloat16, so ml_dtypes has it written as two opaque bytes.
constexpr std::array<std::string_view, tendril::detail::kDTypeCount> kTypeCodes = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8", "c8", "c16"};

[[noreturn]] void fail_on_dtype(std::string_view description, std::string_view code) {
  const auto is = [code](std::string_view kinds) { return code.find_first_of(kinds) == 0; };
  const std::string_view why = is("O")    ? ": an object array is a pickle, which is never loaded"
                               : is("SU") ? ": there are no tensors of strings"
                               : is("Mm") ? ": there are no tensors of dates or times"
                                          : "";
  fail<UnsupportedEntry>(
      "its dtype ", quote(description), " is not supported", why,
      "; convert it to bools, integers, or real or complex floats of up to 64 bits");
}

void parse_dtype(std::string_view description, StoredArray& array) {
  const bool has_order = description.find_first_of("<>|=") == 0;
  const std::string_view code = description.substr(has_order ? 1 : 0);
  const auto* found = std::ranges::find(kTypeCodes, code == "?" ? "b1" : code);
  if (found == kTypeCodes.end()) {
    fail_on_dtype(description, code);
  }
  array.dtype = static_cast<DType>(found - kTypeCodes.begin());
  array.big_endian = description.starts_with('>');
}

/// Parses the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class DictionaryParser {
 public:
  explicit DictionaryParser(std::string_view text) : rest_(text) {}

  StoredArray parse() {
    std::optional<std::string_view> description;
    std::optional<bool> column_major;
    std::optional<Shape> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !description) {
        description = dtype_description();
      } else if (key == "fortran_order" && !column_major) {
        column_major = boolean();
      } else if (key == "shape" && !shape) {
        shape = sizes();
      } else {
        fail<FileError>("its header has the unknown or repeated key ", quote(key));
      }
      separator("}");
    }
    skip_spaces();
    if (!rest_.empty()) {
      fail_to_find("its end");
    }
    if (!description || !column_major || !shape) {
      fail<FileError>("its header lacks one of descr, fortran_order and shape");
    }
    StoredArray array{.shape = std::move(*shape), .column_major = *column_major};
    parse_dtype(*description, array);
    return array;
  }

 private:
  [[noreturn]] void fail_to_find(std::string_view expected) const {
    fail<FileError>("its header is malformed: expected ", expected, " at ",
                    quote(rest_.substr(0, 20)));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool is_next(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    const bool found = is_next(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) {
      fail_to_find(quote(token));
    }
  }

  /// A comma, which is optional before the `closing` bracket.
  void separator(std::string_view closing) {
    if (!is_next(closing)) {
      expect(",");
    }
  }

  std::string_view string() {
    const std::size_t end =
        is_next("'") || is_next("\"") ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) {
      fail_to_find("a string");
    }
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::string_view dtype_description() {
    if (is_next("[") || is_next("(")) {
      fail<UnsupportedEntry>(
          "it has a structured dtype, which is not supported; save each field as its own array");
    }
    return string();
  }

  bool boolean() {
    const bool value = accept("True");
    if (!value && !accept("False")) {
      fail_to_find("True or False");
    }
    return value;
  }

  Shape sizes() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      if (shape.size() == tendril::detail::cpu::kMaxRank) {
        fail<FileError>("its shape has more than ", shape.size(), " axes");
      }
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) {
        fail_to_find("a size that fits in 64 bits");
      }
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 marks its long integers.
      shape.push_back(size);
      separator(")");
    }
    return shape;
  }

  std::string_view rest_;
};

std::string describe_sizes(const NpyHeader& header, std::uint64_t size) {
  return concatenate(header.array.dtype, " of shape ", header.array.shape, " takes ",
                     header.end - header.begin, " bytes, and ", size - header.begin,
                     " follow the header");
}

}  // namespace

NpyHeader read_npy_header(std::uint64_t size, ReadBytes read) {
  std::uint64_t position = 0;
  const auto next = [&](std::size_t bytes) {
    if (bytes > size - position) {
      fail<FileError>("it is truncated: its header needs ", position + bytes, " bytes, and it has ",
                      size);
    }
    std::string text(bytes, '\0');
    read(text.data(), bytes);
    position += bytes;
    return text;
  };

  if (!kNpyMagic.starts_with(next(std::min<std::uint64_t>(size, kNpyMagic.size())))) {
    fail<FileError>("it is not a .npy file: it lacks NumPy's signature");
  }
  const std::string version = next(2);
  const int major = static_cast<std::uint8_t>(version[0]);
  const int minor = static_cast<std::uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail<FileError>(".npy version ", major, '.', minor, " is not supported, only 1.0 to 3.0");
  }
  std::uint32_t length = 0;
  next(major == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&length), sizeof(length));
  if (length > kMaxHeaderBytes) {
    fail<FileError>("its header claims ", length, " bytes, and the limit is ", kMaxHeaderBytes);
  }

  NpyHeader header{.array = DictionaryParser(next(length)).parse()};
  header.begin = position;
  header.end = position + byte_count(header.array);
  if (header.end > size) {
    fail<FileError>("it is truncated: ", describe_sizes(header, size));
  }
  return header;
}

void require_nothing_after(const NpyHeader& header, std::uint64_t size) {
  if (header.end != size) {
    fail<FileError>("it is inconsistent: ", describe_sizes(header, size));
  }
}

std::string format_npy_header(DType dtype, const Shape& shape) {
  std::string text = concatenate("{'descr': '", itemsize(dtype) == 1 ? '|' : '<',
                                 kTypeCodes[tendril::detail::index_of(dtype)],
                                 "', 'fortran_order': False, 'shape': (");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    text += axis == 0 ? "" : ", ";
    text += std::to_string(shape[axis]);
  }
  text += shape.size() == 1 ? ",), }" : "), }";

  // Spaces leave room for the first size to grow in place, and align the elements.
  constexpr std::size_t kFirstSizeDigits = 21;
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kPreambleBytes = kNpyMagic.size() + 4;
  text.append(shape.empty() ? 0 : kFirstSizeDigits - std::to_string(shape[0]).size(), ' ');
  text.append(kAlignment - (kPreambleBytes + text.size() + 1) % kAlignment, ' ');
  text += '\n';

  // Version 1.0 has two bytes for the length, which is enough for any shape.
  return concatenate(kNpyMagic, '\1', '\0', static_cast<char>(text.size() & 0xff),
                     static_cast<char>(text.size() >> 8), text);
}

}  // namespace tendril::io::detail
