#include "scalar/code.hpp"

#include <string_view>

#include <absl/strings/str_cat.h>

namespace tendril::detail::scalar {
namespace {

constexpr std::array kTypeNames{"i32", "i64", "f32", "f64", "index", "byte"};

constexpr std::array kOpNames{
    "constant",   "lane_numbers", "buffer",          "variable",   "add",        "subtract",
    "multiply",   "divide",       "divide_unsigned", "fma",        "sqrt",       "floor",
    "round",      "larger",       "smaller",         "bit_and",    "bit_or",     "bit_xor",
    "shift_left", "shift_right",  "equal",           "less",       "less_equal", "select",
    "convert",    "call",         "splat",           "lanes_from", "advance",    "pin",
    "load",       "store",        "check",           "region"};
static_assert(kOpNames.size() == static_cast<std::size_t>(Op::region) + 1);

std::string heading_of(const Region& region) {
  switch (region.kind) {
    case Region::Kind::counted:
      return absl::StrCat(region.grain > 0 ? "shared " : "", "for %", region.counter, " < ",
                          region.count);
    case Region::Kind::repeated:
      return "while";
    case Region::Kind::branch:
      break;
  }
  return absl::StrCat(region.is_rare ? "rarely " : "", "if %", region.condition);
}

void print(const Code& code, const Region& region, const std::string& indent, std::string& text) {
  for (const Ref ref : region.body) {
    const Instruction& next = code[ref];
    if (next.op == Op::region) {
      const Region& inner = code.region_of(next);
      absl::StrAppend(&text, indent, heading_of(inner));
      for (const Carry& carry : inner.carries) {
        absl::StrAppend(&text, ", %", carry.variable, " = %", carry.first);
      }
      text += " {\n";
      print(code, inner, indent + "  ", text);
      absl::StrAppend(&text, indent, "}");
      for (const Carry& carry : inner.carries) {
        absl::StrAppend(&text, " %", carry.result, " = %", carry.next);
      }
    } else {
      absl::StrAppend(&text, indent, "%", ref, " = ", kOpNames[static_cast<std::size_t>(next.op)],
                      " ", kTypeNames[static_cast<std::size_t>(next.type)],
                      next.lanes > 1 ? absl::StrCat("x", next.lanes) : "");
      for (const Ref operand : next.in) {
        text += operand != kNone ? absl::StrCat(" %", operand) : "";
      }
      text += next.immediate != 0 ? absl::StrCat(" ", next.immediate) : "";
      text += next.stride != 0 ? absl::StrCat(" by ", next.stride) : "";
    }
    text += '\n';
  }
}

}  // namespace

std::string Code::to_string() const {
  std::string text;
  print(*this, regions[0], "", text);
  return text;
}

}  // namespace tendril::detail::scalar
