#include "transforms/c_names.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>

#include <tendril/error.hpp>

#include "base/fail.hpp"

namespace tendril::detail {
namespace {

/// Of C and of C++, which may include the header, and what the included headers define.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float "
    "for friend goto if inline int long main mutable namespace new noexcept not not_eq nullptr "
    "offsetof operator or or_eq private protected public register reinterpret_cast requires "
    "restrict return short signed sizeof static static_assert static_cast std struct switch "
    "template this thread_local throw true try typedef typeid typename typeof union unsigned using "
    "virtual void volatile while xor xor_eq abs fpclassify isfinite isgreater isgreaterequal isinf "
    "isless islessequal islessgreater isnan isnormal isunordered math math_errhandling memcpy "
    "memmove memset signbit signgam stdbool stddef stdint ";

/// Each also comes with an f or an l at its end.
constexpr std::string_view kMathFunctions =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh drem erf erfc exp exp10 "
    "exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb j0 j1 jn ldexp "
    "lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter "
    "nexttoward pow remainder remquo rint round scalb scalbln scalbn significand sin sincos sinh "
    "sqrt tan tanh tgamma trunc y0 y1 yn ";

bool is_word_character(char c) {
  return c == '_' || absl::ascii_isalnum(static_cast<unsigned char>(c));
}

bool lists(std::string_view words, std::string_view name) {
  return words.find(concatenate(" ", name, " ")) != std::string_view::npos;
}

}  // namespace

void check_function_name(std::string_view name) {
  if (name.empty() ||
      !absl::ascii_islower(static_cast<unsigned char>(absl::ascii_tolower(name[0]))) ||
      !std::ranges::all_of(name, is_word_character)) {
    fail<ValueError>("export_c: \"", name,
                     "\" is not a name for a C function; begin with a letter, "
                     "and use only ASCII letters, digits and underscores");
  }
  const bool has_suffix = name.ends_with('f') || name.ends_with('l');
  const bool is_like_macro = std::ranges::none_of(name, absl::ascii_islower) && name.size() > 2;
  if (lists(kReserved, name) || lists(kMathFunctions, name) ||
      (has_suffix && lists(kMathFunctions, name.substr(0, name.size() - 1))) ||
      name.ends_with("_t") || name.starts_with("tendril_") || is_like_macro) {
    fail<ValueError>("export_c: C or its headers may already use the name \"", name,
                     "\"; choose another, such as model_step");
  }
}

std::string fresh_identifier(std::string_view text, std::set<std::string>& taken) {
  std::string base;
  for (const char c : text) {
    if (c != '_' && is_word_character(c)) {
      base += c;
    } else if (!base.ends_with('_')) {
      base += '_';
    }
  }
  if (base.ends_with('_')) {
    base.pop_back();
  }
  std::string name = base;
  for (int count = 2; !taken.insert(name).second; ++count) {
    name = concatenate(base, "_", count);
  }
  return name;
}

}  // namespace tendril::detail
