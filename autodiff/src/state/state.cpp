#include <ostream>

#include <tendril/state/state.hpp>

#include "base/fail.hpp"

namespace tendril {

State::State(std::initializer_list<value_type> entries) {
  for (const auto& [path, value] : entries) {
    set(path, value);
  }
}

State::State(const std::map<std::string, Tensor>& entries) {
  for (const auto& [path, value] : entries) {
    set(path, value);
  }
}

void State::set(std::string path, Tensor value) {
  if (const auto found = positions_.find(path); found != positions_.end()) {
    entries_[found->second].second = std::move(value);
    return;
  }
  entries_.emplace_back(path, std::move(value));
  try {
    positions_.emplace(std::move(path), entries_.size() - 1);
  } catch (...) {
    entries_.pop_back();
    throw;
  }
}

std::size_t State::position(std::string_view path) const {
  auto found = positions_.lower_bound(path);
  if (found != positions_.end() && found->first == path) {
    return found->second;
  }
  if (empty()) {
    detail::fail<TreeError>("State::at: there is no path \"", path, "\"; the State is empty");
  }
  if (found == positions_.end()) {
    --found;
  }
  detail::fail<TreeError>("State::at: there is no path \"", path, "\"; a near one is \"",
                          found->first, "\", and a shared Variable has only its first path");
}

std::string to_string(const State& state) {
  std::string text;
  for (const auto& [path, value] : state) {
    text += value.defined()
                ? detail::concatenate(path, ": ", value.dtype(), " ", value.shape(), "\n")
                : path + ": undefined\n";
  }
  return text;
}

std::ostream& operator<<(std::ostream& stream, const State& state) {
  return stream << to_string(state);
}

}  // namespace tendril
