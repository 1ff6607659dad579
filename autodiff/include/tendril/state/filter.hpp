#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/state/variable.hpp>

namespace tendril {

namespace detail {

template <class T>
struct KindIn {
  using Type = T;
};

template <class K>
struct KindIn<Variable<K>> {
  using Type = K;
};

/// A kind, or the Variable of one.
template <class T>
concept NamesKind = VariableKind<typename KindIn<T>::Type>;

}  // namespace detail

/// What a filter sees of one Variable or plain tensor of a tree.
class Candidate {
 public:
  Candidate(std::string_view path, const Tensor& value, const detail::Kind* kind,
            std::span<const std::string> tags)
      : path_(path), value_(value), kind_(kind), tags_(tags) {}

  /// From the root of the tree, such as "layers.0.weight".
  std::string_view path() const { return path_; }
  const Tensor& value() const { return value_; }
  std::span<const std::string> tags() const { return tags_; }
  bool is_variable() const { return kind_ != nullptr; }

  /// Such as "Param", or "Tensor" for a plain one.
  std::string_view kind_name() const { return is_variable() ? kind_->kind_name() : "Tensor"; }

  /// Whether it is a Variable of this kind, or of one derived from it: `is<td::Param>()`.
  template <detail::NamesKind T>
  bool is() const {
    return detail::is_of_kind<typename detail::KindIn<T>::Type>(kind_);
  }

 private:
  std::string_view path_;
  const Tensor& value_;
  const detail::Kind* kind_;
  std::span<const std::string> tags_;
};

namespace detail {

struct FilterAccess;
struct FilterName;

using FilterTest = bool (*)(const void* predicate, const Candidate& candidate);

/// A test that has no state and ignores the path, so that its Filter can be a constant.
struct ConstantTest {
  FilterTest test;
};

}  // namespace detail

/// Chooses among the Variables and plain tensors of a tree. Filters combine with `||`, `&&` and
/// `!`. Whatever takes a filter throws TreeError if one of its paths or tags matches nothing in the
/// tree.
class Filter {
 public:
  /// From any predicate, such as `[](const td::Candidate& c) { return c.value().ndim() > 1; }`.
  template <class Predicate>
    requires(!std::same_as<Predicate, Filter> && std::predicate<const Predicate&, const Candidate&>)
  Filter(Predicate predicate)
      : test_([](const void* erased, const Candidate& candidate) -> bool {
          return (*static_cast<const Predicate*>(erased))(candidate);
        }),
        predicate_(std::make_shared<const Predicate>(std::move(predicate))) {}

  constexpr explicit Filter(detail::ConstantTest constant)
      : test_(constant.test), reads_path_(false) {}

  // A move copies, so that there is never an empty one.
  Filter(const Filter&) = default;
  Filter& operator=(const Filter&) = default;

  bool operator()(const Candidate& candidate) const { return test_(predicate_.get(), candidate); }

 private:
  friend detail::FilterAccess;

  detail::FilterTest test_;
  std::shared_ptr<const void> predicate_;
  /// The paths and tags that it was made from, or null.
  std::shared_ptr<const std::vector<detail::FilterName>> names_;
  /// Making the paths costs more than most filters do.
  bool reads_path_ = true;
};

namespace detail {

/// A path or a tag in a filter.
struct FilterName {
  /// As the user wrote it, such as `at_path("body")`.
  std::string spelling;
  Filter filter;
};

struct FilterAccess {
  static bool reads_path(const Filter& filter) { return filter.reads_path_; }
  static std::span<const FilterName> names(const Filter& filter);

  /// `test`, which is what the user calls `spelling`.
  static Filter named(std::string spelling, bool reads_path, Filter test);

  /// `test`, which asks the filters `parts` and nothing else.
  static Filter combined(std::initializer_list<const Filter*> parts, Filter test);
};

template <class T>
bool test_kind(const void* /*predicate*/, const Candidate& candidate) {
  return candidate.is<T>();
}

bool test_plain(const void* predicate, const Candidate& candidate);
bool test_true(const void* predicate, const Candidate& candidate);
bool test_false(const void* predicate, const Candidate& candidate);

}  // namespace detail

/// The Variables of a kind and of those derived from it: `of_kind<td::Param>`.
template <detail::NamesKind T>
inline constinit const Filter of_kind{detail::ConstantTest{detail::test_kind<T>}};

/// The tensors that are not in a Variable.
inline constinit const Filter plain_tensors{detail::ConstantTest{detail::test_plain}};
/// Every leaf, and no leaf.
inline constinit const Filter everything{detail::ConstantTest{detail::test_true}};
inline constinit const Filter nothing{detail::ConstantTest{detail::test_false}};

/// What is at or under a dotted path, in which `*` stands for any one step.
Filter at_path(std::string pattern);

/// What has this step anywhere in its path, such as "bias".
Filter path_contains(const std::string& step);

/// The Variables that have this tag.
Filter with_tag(std::string tag);

/// What either filter matches, what both match, and what the filter does not match.
Filter operator||(const Filter& a, const Filter& b);
Filter operator&&(const Filter& a, const Filter& b);
Filter operator!(const Filter& filter);

/// What at least one of the filters matches.
template <std::convertible_to<Filter>... Filters>
Filter any_of(const Filters&... filters) {
  return (nothing || ... || Filter(filters));
}

/// What every one of the filters matches.
template <std::convertible_to<Filter>... Filters>
Filter all_of(const Filters&... filters) {
  return (everything && ... && Filter(filters));
}

}  // namespace tendril
