#include "scalar/c_printer.hpp"

#include <algorithm>
#include <cstring>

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

class Printer final : StatementPrinter {
 public:
  Printer(const Code& code, std::span<const std::string> inputs,
          std::span<const std::string> outputs)
      : StatementPrinter(code),
        inputs_(inputs),
        outputs_(outputs),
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
    result_.statements = std::move(statements_);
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

  std::string recast(const std::string& value, Type from, Type to) const override {
    return from == to
               ? value
               : Substitute("(tendril_$0){.$1 = $2}.$3", 8 * width_of(to),
                            is_real(from) ? "real" : "bits", value, is_real(to) ? "real" : "bits");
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
                      literal(type_of(buffer.dtype), bits), ",");
    }
    text += "\n};\n";
  }

  void print_buffer(Ref ref, const Buffer& buffer) override {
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

  void print_call(Ref ref, const Instruction& it) override {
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

  void print_check(const Instruction& it) override {
    line("if (", as(it.in[0], it.type), ") return 1;");
  }

  std::span<const std::string> inputs_;
  std::span<const std::string> outputs_;
  bool is_staged_ = false;
  std::vector<std::pair<std::string, const Buffer*>> staged_;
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
