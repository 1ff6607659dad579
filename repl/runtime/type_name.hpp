#pragma once

#include <string>
#include <typeinfo>

namespace tendril::detail::repl {

/// The name of a type without its scope and template arguments. That of a lambda is "lambda".
std::string type_name(const std::type_info& type);

}  // namespace tendril::detail::repl
