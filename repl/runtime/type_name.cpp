#include "type_name.hpp"

#include <cstdlib>
#include <memory>
#include <string_view>

#include <cxxabi.h>

namespace tendril::detail::repl {

std::string type_name(const std::type_info& type) {
  if (type == typeid(std::string)) {
    return "string";
  }
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) {
    return "value";
  }
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(demangled.get())) {
    if (c == '<' || c == '(' || c == '[') {
      ++depth;
    } else if (c == '>' || c == ')' || c == ']') {
      --depth;
    } else if (depth == 0 && c == ':') {
      name.clear();
    } else if (depth == 0) {
      name += c;
    }
  }
  return name.starts_with("{lambda") || name.starts_with("$_") ? "lambda" : name;
}

}  // namespace tendril::detail::repl
