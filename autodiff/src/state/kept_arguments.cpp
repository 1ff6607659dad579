#include <utility>

#include <tendril/detail/kept_arguments.hpp>

namespace tendril::detail {
namespace {

constinit thread_local const ArgumentScope* innermost = nullptr;

}  // namespace

ArgumentScope::ArgumentScope(std::shared_ptr<const void> arguments)
    : arguments_(std::move(arguments)), outer_(std::exchange(innermost, this)) {}

ArgumentScope::~ArgumentScope() { innermost = outer_; }

ArgumentScope::Kept ArgumentScope::keep_all() {
  Kept all;
  for (const ArgumentScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    all.push_back(scope->arguments_);
  }
  return all;
}

}  // namespace tendril::detail
