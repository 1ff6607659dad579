#include "scalar/c_printer.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include <absl/strings/str_cat.h>
#include <absl/strings/substitute.h>

#include <tendril/error.hpp>

#include "base/fail.hpp"
#include "scalar/prune.hpp"
#include "scalar/work_memory.hpp"

namespace tendril::detail::scalar {
namespace {

using absl::StrCat;
using absl::Substitute;

constexpr std::int64_t kAlignment = 8;

constexpr std::string_view kPreamble = R"(#include <math.h>
#include <stddef.h>

typedef union { float real; uint32_t bits; } tendril_32;
typedef union { double real; uint64_t bits; } tendril_64;
)";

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

std::string literal_of(Type type, std::uint64_t bits) {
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

class Printer {
 public:
  Printer(const Code& code, std::span<const std::string> inputs,
          std::span<const std::string> outputs)
      : code_(code),
        inputs_(inputs),
        outputs_(outputs),
        names_(code.instructions.size()),
        buffers_(code.instructions.size()),
        result_{std::string(kPreamble), "", code.work_bytes} {}

  CBody run() && {
    for (const std::span<const std::string> names : {inputs_, outputs_}) {
      for (const std::string& name : names) {
        line("(void)", name, ";");
      }
    }
    line("(void)work;");
    // Either all inputs are read before the first store, or the outputs wait in working memory.
    Refs body = code_.regions[0].body;
    const auto rest =
        std::ranges::stable_partition(body, [&](Ref ref) { return comes_first(ref); });
    is_staged_ = std::ranges::any_of(rest, [&](Ref ref) { return needs_staging(ref); });
    std::ranges::for_each(body, [&](Ref ref) { print(ref); });
    for (const auto& [name, buffer] : staged_) {
      line(Substitute("for (ptrdiff_t i = 0; i < $0; ++i) $1[i] = $2[i];", buffer->size,
                      outputs_[buffer->position], name));
    }
    line("return 0;");
    return std::move(result_);
  }

 private:
  bool is_input(Ref ref) const {
    return ref != kNone && code_[ref].op == Op::buffer &&
           code_.buffers[code_[ref].immediate].role == Buffer::Role::input;
  }

  bool comes_first(Ref ref) const {
    return is_input(ref) || (code_[ref].op == Op::load && is_input(code_[ref].in[0]));
  }

  bool needs_staging(Ref ref) const {
    const Instruction& it = code_[ref];
    return it.op == Op::check || is_input(it.in[0]) ||
           (it.op == Op::region && std::ranges::any_of(code_.region_of(it).body, [&](Ref inner) {
              return needs_staging(inner);
            }));
  }

  template <class... Parts>
  void line(const Parts&... parts) {
    absl::StrAppend(&result_.statements, indent_, parts..., "\n");
  }

  static std::string recast(const std::string& value, Type from, Type to) {
    return from == to
               ? value
               : Substitute("(tendril_$0){.$1 = $2}.$3", 8 * width_of(to),
                            is_real(from) ? "real" : "bits", value, is_real(to) ? "real" : "bits");
  }

  /// A value as an operand of `type`.
  std::string as(Ref ref, Type type) const {
    if (ref == kNone) {
      return "";
    }
    return code_[ref].op == Op::constant
               ? literal_of(type, static_cast<std::uint64_t>(code_[ref].immediate))
               : recast(names_[ref], code_[ref].type, type);
  }

  std::string type_name(Ref ref) const {
    const Buffer* buffer = buffers_[ref];
    if (buffer == nullptr) {
      return std::string(name_of(code_[ref].type));
    }
    const bool is_fixed =
        buffer->role == Buffer::Role::input || buffer->role == Buffer::Role::constant;
    return StrCat(is_fixed ? "const " : "", std::string(c_type(buffer->dtype)), "*");
  }

  /// The casts keep a compiler from warning of the conversions that are meant.
  void define(Ref ref, const std::string& value, bool casts = false) {
    names_[ref] = StrCat(buffers_[ref] != nullptr         ? "p"
                         : code_[ref].type == Type::index ? "i"
                                                          : "v",
                         ++count_);
    line(type_name(ref), " ", names_[ref], " = ",
         casts ? StrCat("(", type_name(ref), ")(", value, ")") : value, ";");
  }

  void print_constants(Ref ref, const Buffer& buffer) {
    names_[ref] = StrCat("tendril_table", ++count_);
    std::string& text = result_.preamble;
    absl::StrAppend(&text, "\nstatic const ", std::string(c_type(buffer.dtype)), " ", names_[ref],
                    "[", buffer.size, "] = {");
    for (std::int64_t i = 0; i < buffer.size; ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, buffer.data + i * itemsize(buffer.dtype), itemsize(buffer.dtype));
      absl::StrAppend(&text, i % 4 == 0 ? "\n  " : " ",
                      is_signed_integer(buffer.dtype)
                          ? StrCat("(", std::string(c_type(buffer.dtype)), ")")
                          : "",
                      literal_of(type_of(buffer.dtype), bits), ",");
    }
    text += "\n};\n";
  }

  void print_buffer(Ref ref, const Buffer& buffer) {
    buffers_[ref] = &buffer;
    const auto in_work = [&](std::int64_t offset) {
      define(ref, StrCat("(void*)((char*)work + ", offset, ")"));
    };
    if (buffer.role == Buffer::Role::constant) {
      print_constants(ref, buffer);
    } else if (buffer.role == Buffer::Role::work) {
      in_work(buffer.position);
    } else if (buffer.role == Buffer::Role::output && is_staged_) {
      in_work(result_.work_bytes);
      result_.work_bytes += (buffer.bytes() + kAlignment - 1) / kAlignment * kAlignment;
      staged_.emplace_back(names_[ref], &buffer);
    } else {
      names_[ref] = (buffer.role == Buffer::Role::input ? inputs_ : outputs_)[buffer.position];
    }
  }

  void print_advance(Ref ref, const Instruction& it) {
    const auto [a, b, unused] = it.in;
    buffers_[ref] = a == kNone ? nullptr : buffers_[a];
    const std::int64_t scale =
        it.immediate / (buffers_[ref] != nullptr ? itemsize(buffers_[ref]->dtype) : 1);
    const std::string step = b == kNone   ? StrCat(scale)
                             : scale == 1 ? as(b, Type::index)
                                          : StrCat(as(b, Type::index), " * ", scale);
    define(ref, a == kNone ? step : StrCat(as(a, Type::index), " + ", step));
  }

  void print_access(Ref ref, const Instruction& it) {
    const DType dtype = buffers_[it.in[0]]->dtype;
    const std::string element = StrCat(names_[it.in[0]], "[", it.immediate / itemsize(dtype), "]");
    if (it.op == Op::load) {
      define(ref, dtype == bool_ ? StrCat("-", element) : element, !is_floating(dtype));
    } else {
      line(element, " = ", is_floating(dtype) ? "" : StrCat("(", std::string(c_type(dtype)), ")"),
           as(it.in[2], it.type), ";");
    }
  }

  void print_call(Ref ref, const Instruction& it) {
    const auto function = static_cast<std::size_t>(it.immediate);
    const std::string name(function == kFmod ? "fmod" : formula::kDescriptions[function].name);
    if (function == formula::kIndex<formula::Polygamma>) {
      fail<TransformError>("export_c: the op ", name, " cannot be exported");
    }
    // The C library's lgamma needs the wider type to be as exact as the kernel.
    const bool widens = function == formula::kIndex<formula::Lgamma>;
    const char* suffix = it.type == Type::f32 ? (widens ? "" : "f") : (widens ? "l" : "");
    define(ref,
           StrCat(name, suffix, "(", as(it.in[0], it.type), it.in[1] == kNone ? "" : ", ",
                  as(it.in[1], it.type), ")"),
           widens);
  }

  void print_arithmetic(Ref ref, const Instruction& it) {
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
                     as(a, it.op == Op::select ? integer_like(type) : type), as(b, type),
                     as(c, type), suffix, std::string(signed_name(is_real(type) ? it.type : type)));
      const bool casts = it.from != it.type || (it.op >= Op::equal && it.op != Op::select) ||
                         (it.op == Op::divide && !is_real(type));
      define(ref, is_on_bits ? recast(value, type, it.type) : value, casts);
    }
  }

  void print_region(const Region& region) {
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

  void print(Ref ref) {
    const Instruction& it = code_[ref];
    switch (it.op) {
      case Op::constant:
        return;
      case Op::buffer:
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
        return line("if (", as(it.in[0], it.type), ") return 1;");
      case Op::region:
        return print_region(code_.region_of(it));
      default:
        return print_arithmetic(ref, it);
    }
  }

  const Code& code_;
  std::span<const std::string> inputs_;
  std::span<const std::string> outputs_;
  std::vector<std::string> names_;
  /// For each value that is an address.
  std::vector<const Buffer*> buffers_;
  bool is_staged_ = false;
  std::vector<std::pair<std::string, const Buffer*>> staged_;
  int count_ = 0;
  std::string indent_ = "  ";
  CBody result_;
};

}  // namespace

Target c_target() {
  using namespace formula;
  // Good C libraries have these to within a unit in the last place. Polygamma has loops of its own.
  const auto calls = [](std::size_t formula) {
    constexpr std::array kCalled{kIndex<Sin>, kIndex<Cos>, kIndex<Tan>,      kIndex<Exp>,
                                 kIndex<Log>, kIndex<Pow>, kIndex<Polygamma>};
    return std::ranges::count(kCalled, formula) > 0;
  };
  return {.fuses_fma = false, .calls = calls};
}

std::string_view c_type(DType dtype) {
  if (is_signed_integer(dtype)) {
    return signed_name(type_of(dtype));
  }
  return dtype == bool_ ? "bool" : name_of(type_of(dtype));
}

CBody print_c(Code code, std::span<const std::string> inputs,
              std::span<const std::string> outputs) {
  // C reports no subjects, and would warn of their unused values.
  for (Instruction& instruction : code.instructions) {
    instruction.in[1] = instruction.op == Op::check ? kNone : instruction.in[1];
  }
  prune(code);
  place_work_buffers(code, kAlignment);
  return Printer(code, inputs, outputs).run();
}

}  // namespace tendril::detail::scalar
