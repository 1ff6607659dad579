// Prints tensors as NumPy's `print` does with its default options.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ostream>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>

#include <tendril/core.hpp>

#include "core/axes.hpp"
#include "core/numbers.hpp"
#include "core/tracer.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril {
namespace {

constexpr std::int64_t kAbridgeAbove = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 75;
constexpr std::size_t kPrecision = 8;

/// A finite number in three parts, such as "-1", "25" and "+03".
struct Digits {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

template <class T, class... Precision>
std::string to_text(T value, std::chars_format format, Precision... precision) {
  std::array<char, 400> text{};
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), value, format, precision...).ptr};
}

double from_text(const std::string& text) {
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// The number with the fewest decimal digits that `dtype` rounds to `value`.
double shortest(double value, DType dtype) {
  for (int precision = 0; dtype != float64; ++precision) {
    const double candidate = from_text(to_text(value, std::chars_format::scientific, precision));
    double element = 0;
    double rounded = 0;
    detail::store(&element, dtype, candidate);
    detail::cpu::convert(&rounded, float64, &element, dtype, 1);
    if (rounded == value) {
      return candidate;
    }
  }
  return value;
}

Digits split_digits(const std::string& text) {
  const std::size_t exponent = std::min(text.find('e'), text.size());
  const std::size_t point = std::min(text.find('.'), exponent);
  return {text.substr(0, point),
          point < exponent ? text.substr(point + 1, exponent - point - 1) : "",
          exponent < text.size() ? text.substr(exponent + 1) : ""};
}

Digits to_digits(double value, DType dtype, bool scientific, std::size_t precision) {
  const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;
  Digits digits = split_digits(to_text(shortest(value, dtype), format));
  if (digits.fraction.size() > precision) {
    digits = split_digits(to_text(value, format, static_cast<int>(precision)));
    digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  }
  return digits;
}

std::string non_finite_text(double value) {
  if (std::isnan(value)) {
    return "nan";
  }
  return value < 0 ? "-inf" : "inf";
}

/// From here on, a dtype has too few digits for the fixed form.
double largest_fixed(DType dtype, double for_float64) {
  if (dtype == float64) {
    return for_float64;
  }
  return dtype == float32 ? 1e6 : 1e3;
}

std::string lone_float_text(double value, DType dtype) {
  if (!std::isfinite(value)) {
    return non_finite_text(value);
  }
  const double magnitude = std::abs(value);
  const bool scientific =
      value != 0 && (magnitude < 1e-4 || magnitude >= largest_fixed(dtype, 1e16));
  const Digits digits = to_digits(value, dtype, scientific, std::string::npos);
  if (scientific) {
    return digits.whole + (digits.fraction.empty() ? "" : ".") + digits.fraction + "e" +
           digits.exponent;
  }
  return digits.whole + "." + (digits.fraction.empty() ? "0" : digits.fraction);
}

bool needs_exponents(const std::vector<double>& values, DType dtype) {
  double smallest = INFINITY;
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value) && value != 0) {
      smallest = std::min(smallest, shortest(std::abs(value), dtype));
      largest = std::max(largest, shortest(std::abs(value), dtype));
    }
  }
  return largest >= largest_fixed(dtype, 1e8) || smallest < 1e-4 || largest / smallest > 1000;
}

/// The numbers in one format, with their points aligned once they are padded on the left.
std::vector<std::string> float_texts(const std::vector<double>& values, DType dtype) {
  const bool scientific = needs_exponents(values, dtype);
  std::size_t fraction_width = 0;
  std::size_t exponent_width = 0;
  for (const double value : values) {
    if (std::isfinite(value)) {
      const Digits digits = to_digits(value, dtype, scientific, kPrecision);
      fraction_width = std::max(fraction_width, digits.fraction.size());
      exponent_width = std::max(exponent_width, digits.exponent.size());
    }
  }
  std::vector<std::string> texts;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      texts.push_back(non_finite_text(value));
    } else if (scientific) {
      Digits digits = split_digits(
          to_text(value, std::chars_format::scientific, static_cast<int>(fraction_width)));
      digits.exponent.insert(1, exponent_width - digits.exponent.size(), '0');
      texts.push_back(digits.whole + "." + digits.fraction + "e" + digits.exponent);
    } else {
      Digits digits = to_digits(value, dtype, false, kPrecision);
      digits.fraction.resize(fraction_width, ' ');
      texts.push_back(digits.whole + "." + digits.fraction);
    }
  }
  return texts;
}

template <class T>
std::vector<std::string> integer_texts(const Tensor& tensor) {
  std::vector<std::string> texts;
  for (const T value : tensor.to_vector<T>()) {
    texts.push_back(std::to_string(value));
  }
  return texts;
}

std::vector<std::string> element_texts(const Tensor& tensor);

std::vector<std::string> complex_texts(const Tensor& tensor) {
  std::vector<std::string> texts = element_texts(real(tensor));
  const std::vector<std::string> sizes = element_texts(abs(imag(tensor)));
  const std::vector<bool> is_negative = signbit(imag(tensor)).to_vector<bool>();
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::string size(absl::StripAsciiWhitespace(sizes[i]));
    texts[i] +=
        (is_negative[i] ? "-" : "+") + size + "j" + std::string(sizes[i].size() - size.size(), ' ');
  }
  return texts;
}

/// Each element's text, all of one width.
std::vector<std::string> element_texts(const Tensor& tensor) {
  std::vector<std::string> texts;
  if (is_complex(tensor.dtype())) {
    texts = complex_texts(tensor);
  } else if (tensor.dtype() == bool_) {
    for (const bool value : tensor.to_vector<bool>()) {
      texts.emplace_back(value ? (tensor.ndim() == 0 ? "True" : " True") : "False");
    }
  } else if (is_unsigned_integer(tensor.dtype())) {
    texts = integer_texts<std::uint64_t>(tensor);
  } else if (is_signed_integer(tensor.dtype())) {
    texts = integer_texts<std::int64_t>(tensor);
  } else if (tensor.ndim() == 0) {
    texts = {lone_float_text(tensor.item<double>(), tensor.dtype())};
  } else {
    texts = float_texts(tensor.to_vector<double>(), tensor.dtype());
  }
  const std::size_t width = std::ranges::max(texts, {}, &std::string::size).size();
  for (std::string& text : texts) {
    text.insert(0, width - text.size(), ' ');
  }
  return texts;
}

/// Lays the elements out in brackets, wrapped at the line width.
class Layout {
 public:
  explicit Layout(const Tensor& tensor) {
    // One gather for all axes, which copies nothing but the elements that are shown.
    std::vector<Index> shown;
    for (const std::int64_t size : tensor.shape()) {
      abridged_.push_back(tensor.size() > kAbridgeAbove && size > 2 * kEdgeItems);
      const Tensor positions =
          abridged_.back() ? concat({arange(kEdgeItems), arange(-kEdgeItems, 0)}) : arange(size);
      const Shape later = detail::repeated(tensor.ndim() - abridged_.size(), 1);
      shown.emplace_back(reshape(positions, detail::with_leading(-1, later)));
    }
    const Tensor part = index(tensor, shown);
    shape_ = part.shape();
    elements_ = element_texts(part);
    write_block(0);
  }

  const std::string& text() const { return text_; }

 private:
  void write_block(std::size_t axis) {
    if (axis == shape_.size()) {
      text_ += elements_[next_++];
      return;
    }
    text_ += '[';
    for (std::int64_t i = 0; i < shape_[axis]; ++i) {
      if (abridged_[axis] && i == kEdgeItems) {
        write_separator(axis, 3);
        text_ += "...";
      }
      if (i > 0) {
        write_separator(axis, elements_[next_].size());
      }
      write_block(axis + 1);
    }
    text_ += ']';
  }

  void write_separator(std::size_t axis, std::size_t next_width) {
    const std::size_t inner_axes = shape_.size() - 1 - axis;
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + 1 + next_width + shape_.size() <= kLineWidth) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(std::max<std::size_t>(inner_axes, 1), '\n').append(axis + 1, ' ');
  }

  std::vector<bool> abridged_;
  Shape shape_;
  std::vector<std::string> elements_;
  std::size_t next_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  const Tensor& array = detail::concrete("print", tensor);
  const detail::ChainScope untraced(nullptr);
  const DefaultDevice on_host(cpu);
  return array.size() == 0 ? "[]" : Layout(array.to(cpu)).text();
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace tendril
