#include <ostream>

#include <tendril/transforms/tokens.hpp>

namespace tendril {

std::vector<std::string> Token::names() const {
  std::vector<std::string> found;
  found.reserve(hooks_.size());
  for (const Entry& entry : hooks_) {
    found.push_back(entry.site.value()->name);
  }
  return found;
}

std::string to_string(const Token& token) {
  std::string names;
  for (const std::string& name : token.names()) {
    names.append(names.empty() ? "" : ", ").append(name.empty() ? "(unnamed)" : name);
  }
  return "Token[" + names + "]";
}

std::ostream& operator<<(std::ostream& stream, const Token& token) {
  return stream << to_string(token);
}

Token detail::TokenAccess::extended(Token token, PendingHook hook) {
  token.hooks_.push_back({std::move(hook.site), std::move(hook.leaves)});
  return token;
}

void detail::TokenAccess::fire_all(const Token& token) {
  for (const Token::Entry& entry : token.hooks_) {
    fire({entry.site.value(), entry.leaves});
  }
}

}  // namespace tendril
