#pragma once

#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/tensor.hpp>
#include <tendril/tree/node.hpp>

namespace tendril {

/// Tensors by dotted path, in the order in which they were added: from `state` and `split`, that of
/// the model. It is a tree with those same paths, and holds no cell.
class State {
 public:
  using value_type = std::pair<std::string, Tensor>;
  using const_iterator = std::vector<value_type>::const_iterator;

  State() = default;
  State(std::initializer_list<value_type> entries);

  /// Such as what `io::load` returns.
  State(const std::map<std::string, Tensor>& entries);

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  const_iterator begin() const { return entries_.begin(); }
  const_iterator end() const { return entries_.end(); }

  bool contains(std::string_view path) const { return positions_.contains(path); }

  /// Throws TreeError if there is no such path.
  const Tensor& at(std::string_view path) const& { return entries_[position(path)].second; }
  Tensor& at(std::string_view path) & { return entries_[position(path)].second; }
  Tensor at(std::string_view path) && { return at(path); }

  /// Replaces the tensor at `path`, or adds it at the end.
  void set(std::string path, Tensor value);

 private:
  std::size_t position(std::string_view path) const;

  std::vector<value_type> entries_;
  std::map<std::string, std::size_t, std::less<>> positions_;
};

/// A line for each path, with the dtype and the shape.
std::string to_string(const State& state);
std::ostream& operator<<(std::ostream& stream, const State& state);

template <>
struct tree::Node<State> {
  using Key = std::string;

  static std::span<const State::value_type> children(const State& state) {
    return {state.begin(), state.end()};
  }

  static State rebuild(std::size_t count, auto next) {
    State state;
    for (std::size_t i = 0; i < count; ++i) {
      auto [path, value] = next();
      state.set(std::move(path), std::move(value));
    }
    return state;
  }
};

}  // namespace tendril
