#include "scalar/statement_printer.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include <absl/strings/substitute.h>

namespace tendril::detail::scalar {
namespace {

using absl::StrCat;
using absl::Substitute;

std::string_view name_of(Type type) {
  return std::array{"uint32_t", "uint64_t", "float", "double",
                    "ptrdiff_t"}[static_cast<std::size_t>(type)];
}

std::string_view signed_name(Type type) { return width_of(type) == 4 ? "int32_t" : "int64_t"; }

template <std::floating_point T>
std::string real_literal(T value) {
  if (!std::isfinite(value)) {
    return std::isnan(value) ? "NAN" : value < 0 ? "(-INFINITY)" : "INFINITY";
  }
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  text += text.find_first_of(".e") == std::string::npos ? ".0" : "";
  text += sizeof(T) == 4 ? "f" : "";
  return std::signbit(value) ? StrCat("(", text, ")") : text;
}

/// $0, $1 and $2 are the operands, $3 the suffix of a function of floats, and $4 the signed type.
std::string_view pattern_of(const Instruction& it) {
  const bool of_reals = is_real(it.from);
  switch (it.op) {
    case Op::add:
      return "$0 + $1";
    case Op::subtract:
      return "$0 - $1";
    case Op::multiply:
      return "$0 * $1";
    case Op::divide:
      return of_reals ? "$0 / $1" : "($4)$0 / ($4)$1";
    case Op::divide_unsigned:
      return "$0 / $1";
    case Op::fma:
      return "fma$3($0, $1, $2)";
    case Op::sqrt:
      return "sqrt$3($0)";
    case Op::floor:
      return "floor$3($0)";
    case Op::round:
      return "nearbyint$3($0)";
    case Op::larger:
      return "$0 > $1 ? $0 : $1";
    case Op::smaller:
      return "$0 < $1 ? $0 : $1";
    case Op::bit_and:
      return "$0 & $1";
    case Op::bit_or:
      return "$0 | $1";
    case Op::bit_xor:
      return "$0 ^ $1";
    case Op::shift_left:
      return "$0 << $1";
    case Op::shift_right:
      return "$0 >> $1";
    case Op::equal:
      return "$0 == $1 ? -1 : 0";
    case Op::less:
      return of_reals ? "$0 < $1 ? -1 : 0" : "($4)$0 < ($4)$1 ? -1 : 0";
    case Op::less_equal:
      return "$0 <= $1 ? -1 : 0";
    case Op::select:
      return "$0 ? $1 : $2";
    default:
      // A conversion.
      return of_reals && is_real(it.type) ? "$0" : "($4)$0";
  }
}

}  // namespace

std::string_view c_type(DType dtype) {
  if (is_signed_integer(dtype)) {
    return signed_name(type_of(dtype));
  }
  return dtype == bool_ ? "bool" : is_half(dtype) ? "uint16_t" : name_of(type_of(dtype));
}

std::string StatementPrinter::literal(Type type, std::uint64_t bits) const {
  switch (type) {
    case Type::f32:
      return real_literal(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    case Type::f64:
      return real_literal(std::bit_cast<double>(bits));
    case Type::index:
    case Type::byte:
      return StrCat(static_cast<std::int64_t>(bits));
    default:
      return StrCat(type == Type::i32 ? "UINT32_C(" : "UINT64_C(",
                    bits < 1024 ? StrCat(bits) : StrCat("0x", absl::Hex(bits)), ")");
  }
}

std::string StatementPrinter::as(Ref ref, Type type) const {
  if (ref == kNone) {
    return "";
  }
  return code_[ref].op == Op::constant
             ? literal(type, static_cast<std::uint64_t>(code_[ref].immediate))
             : recast(names_[ref], code_[ref].type, type);
}

std::string StatementPrinter::type_name(Ref ref) const {
  const Buffer* buffer = buffers_[ref];
  if (buffer == nullptr) {
    return std::string(name_of(code_[ref].type));
  }
  const bool is_fixed =
      buffer->role == Buffer::Role::input || buffer->role == Buffer::Role::constant;
  return StrCat(is_fixed ? "const " : "", std::string(c_type(buffer->dtype)), "*");
}

void StatementPrinter::define(Ref ref, const std::string& value, bool casts) {
  names_[ref] = StrCat(buffers_[ref] != nullptr         ? "p"
                       : code_[ref].type == Type::index ? "i"
                                                        : "v",
                       ++count_);
  line(type_name(ref), " ", names_[ref], " = ",
       casts ? StrCat("(", type_name(ref), ")(", value, ")") : value, ";");
}

void StatementPrinter::print_advance(Ref ref, const Instruction& it) {
  const auto [a, b, unused] = it.in;
  buffers_[ref] = a == kNone ? nullptr : buffers_[a];
  const std::int64_t scale =
      it.immediate / (buffers_[ref] != nullptr ? itemsize(buffers_[ref]->dtype) : 1);
  const std::string step = b == kNone   ? StrCat(scale)
                           : scale == 1 ? as(b, Type::index)
                                        : StrCat(as(b, Type::index), " * ", scale);
  define(ref, a == kNone ? step : StrCat(as(a, Type::index), " + ", step));
}

void StatementPrinter::print_access(Ref ref, const Instruction& it) {
  const DType dtype = buffers_[it.in[0]]->dtype;
  const std::string element = StrCat(names_[it.in[0]], "[", it.immediate / itemsize(dtype), "]");
  const char* half = dtype == float16 ? "float16(" : "bfloat16(";
  if (it.op == Op::load) {
    define(ref,
           is_half(dtype)   ? StrCat("from_", half, element, ")")
           : dtype == bool_ ? StrCat("-", element)
                            : element,
           !is_floating(dtype));
  } else if (is_half(dtype)) {
    line(element, " = to_", half, as(it.in[2], it.type), ");");
  } else {
    line(element, " = ", is_floating(dtype) ? "" : StrCat("(", std::string(c_type(dtype)), ")"),
         as(it.in[2], it.type), ";");
  }
}

void StatementPrinter::print_arithmetic(Ref ref, const Instruction& it) {
  const auto [a, b, c] = it.in;
  const char* suffix = it.type == Type::f32 ? "f" : "";
  const bool is_on_bits = is_real(it.type) && it.op >= Op::bit_and && it.op <= Op::bit_xor;
  const auto is_mask = [&](std::uint64_t bits) {
    return is_on_bits && code_[b].op == Op::constant &&
           static_cast<std::uint64_t>(code_[b].immediate) == bits;
  };
  if (it.op == Op::bit_xor && is_mask(sign_bit(it.type))) {
    define(ref, StrCat("-", as(a, it.type)));
  } else if (it.op == Op::bit_and && is_mask(sign_bit(it.type) - 1)) {
    define(ref, StrCat("fabs", suffix, "(", as(a, it.type), ")"));
  } else if (it.op == Op::equal && a == b) {
    define(ref, is_real(it.from) ? StrCat("isnan(", as(a, it.from), ") ? 0 : -1") : "-1", true);
  } else {
    const Type type = is_on_bits ? integer_like(it.type) : it.from;
    const std::string value =
        Substitute(absl::string_view(pattern_of(it).data(), pattern_of(it).size()),
                   as(a, it.op == Op::select ? integer_like(type) : type), as(b, type), as(c, type),
                   suffix, std::string(signed_name(is_real(type) ? it.type : type)));
    const bool casts = it.from != it.type || (it.op >= Op::equal && it.op != Op::select) ||
                       (it.op == Op::divide && !is_real(type));
    define(ref, is_on_bits ? recast(value, type, it.type) : value, casts);
  }
}

void StatementPrinter::print_region(const Region& region) {
  for (const Carry& carry : region.carries) {
    buffers_[carry.variable] = buffers_[carry.result] = buffers_[carry.first];
    define(carry.variable, as(carry.first, code_[carry.variable].type));
    names_[carry.result] = names_[carry.variable];
  }
  if (region.kind == Region::Kind::counted) {
    names_[region.counter] = StrCat("i", ++count_);
    line(Substitute("for (ptrdiff_t $0 = 0; $0 < $1; ++$0) {", names_[region.counter],
                    region.count));
  } else {
    const bool repeats = region.kind == Region::Kind::repeated;
    const Ref test = repeats ? region.carries[0].variable : region.condition;
    line(repeats ? "while (" : "if (", as(test, integer_like(code_[test].type)), ") {");
  }
  indent_ += "  ";
  std::ranges::for_each(region.body, [&](Ref ref) { print(ref); });
  // One carry's next value may be another's last.
  for (const Carry& carry : region.carries) {
    line(type_name(carry.variable), " next_", names_[carry.variable], " = ",
         as(carry.next, code_[carry.variable].type), ";");
  }
  for (const Carry& carry : region.carries) {
    line(names_[carry.variable], " = next_", names_[carry.variable], ";");
  }
  indent_.resize(indent_.size() - 2);
  line("}");
}

void StatementPrinter::print(Ref ref) {
  const Instruction& it = code_[ref];
  switch (it.op) {
    case Op::constant:
      return;
    case Op::buffer:
      buffers_[ref] = &code_.buffers[it.immediate];
      return print_buffer(ref, code_.buffers[it.immediate]);
    case Op::pin:
      names_[ref] = names_[it.in[0]];
      buffers_[ref] = buffers_[it.in[0]];
      return;
    case Op::advance:
      return print_advance(ref, it);
    case Op::load:
    case Op::store:
      return print_access(ref, it);
    case Op::call:
      return print_call(ref, it);
    case Op::check:
      return print_check(it);
    case Op::region:
      return print_region(code_.region_of(it));
    default:
      return print_arithmetic(ref, it);
  }
}

}  // namespace tendril::detail::scalar
