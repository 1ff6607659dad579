#include "state/selection.hpp"

#include <algorithm>
#include <iterator>

#include <absl/strings/str_cat.h>

#include "base/fail.hpp"
#include "state/cell.hpp"

namespace tendril {
namespace {

using detail::FilterAccess;

/// Removes and returns the first step of a dotted path.
std::string_view take_step(std::string_view& path) {
  const std::string_view step = path.substr(0, path.find('.'));
  path.remove_prefix(std::min(step.size() + 1, path.size()));
  return step;
}

}  // namespace

Filter at_path(std::string pattern) {
  std::string spelling = absl::StrCat("at_path(\"", pattern, "\")");
  return FilterAccess::named(std::move(spelling), true,
                             [pattern = std::move(pattern)](const Candidate& candidate) {
                               return detail::is_at_or_under(candidate.path(), pattern);
                             });
}

Filter path_contains(const std::string& step) {
  return FilterAccess::named(
      absl::StrCat("path_contains(\"", step, "\")"), true,
      [step = absl::StrCat(".", step, ".")](const Candidate& candidate) {
        return absl::StrCat(".", std::string(candidate.path()), ".").find(step) !=
               std::string::npos;
      });
}

Filter with_tag(std::string tag) {
  std::string spelling = absl::StrCat("with_tag(\"", tag, "\")");
  return FilterAccess::named(
      std::move(spelling), false, [tag = std::move(tag)](const Candidate& candidate) {
        return std::ranges::find(candidate.tags(), tag) != candidate.tags().end();
      });
}

Filter operator||(const Filter& a, const Filter& b) {
  return FilterAccess::combined(
      {&a, &b}, [a, b](const Candidate& candidate) { return a(candidate) || b(candidate); });
}

Filter operator&&(const Filter& a, const Filter& b) { return !(!a || !b); }

Filter operator!(const Filter& filter) {
  return FilterAccess::combined(
      {&filter}, [filter](const Candidate& candidate) { return !filter(candidate); });
}

namespace detail {

std::span<const FilterName> FilterAccess::names(const Filter& filter) {
  return filter.names_ ? std::span(*filter.names_) : std::span<const FilterName>();
}

Filter FilterAccess::named(std::string spelling, bool reads_path, Filter test) {
  test.reads_path_ = reads_path;
  test.names_ = std::make_shared<const std::vector<FilterName>>(
      std::vector{FilterName{std::move(spelling), test}});
  return test;
}

Filter FilterAccess::combined(std::initializer_list<const Filter*> parts, Filter test) {
  std::vector<FilterName> all;
  test.reads_path_ = false;
  for (const Filter* part : parts) {
    test.reads_path_ = test.reads_path_ || part->reads_path_;
    std::ranges::copy(names(*part), std::back_inserter(all));
  }
  if (!all.empty()) {
    test.names_ = std::make_shared<const std::vector<FilterName>>(std::move(all));
  }
  return test;
}

bool test_plain(const void* /*predicate*/, const Candidate& candidate) {
  return !candidate.is_variable();
}

bool test_true(const void* /*predicate*/, const Candidate& /*candidate*/) { return true; }

bool test_false(const void* /*predicate*/, const Candidate& /*candidate*/) { return false; }

bool is_at_or_under(std::string_view path, std::string_view pattern) {
  while (!pattern.empty()) {
    const std::string_view wanted = take_step(pattern);
    if (path.empty() || (take_step(path) != wanted && wanted != "*")) {
      return false;
    }
  }
  return true;
}

bool Selection::matches(const Filter& filter, std::size_t leaf, const Tensor& value) {
  const std::string_view where = FilterAccess::reads_path(filter) ? path(leaf) : std::string_view();
  const FlatTrees::Slot* slot = flat_.variable_at(leaf);
  return filter(slot != nullptr ? Candidate(where, value, &slot->cell->kind(), slot->cell->tags())
                                : Candidate(where, value, nullptr, {}));
}

void Selection::require_names(std::string_view op, const Filter& filter) {
  constexpr std::size_t kMostShown = 8;
  const std::size_t count =
      flat_.trees.empty() ? 0 : flat_.trees.back().first_leaf + flat_.trees.back().structure.size();
  for (const FilterName& name : FilterAccess::names(filter)) {
    std::size_t leaf = 0;
    // Neither a path nor a tag reads the value.
    while (leaf < count && !matches(name.filter, leaf, Tensor())) {
      ++leaf;
    }
    if (leaf < count) {
      continue;
    }
    std::string shown;
    for (leaf = 0; leaf < std::min(count, kMostShown); ++leaf) {
      absl::StrAppend(&shown, leaf == 0 ? "\"" : ", \"", path(leaf), "\"");
    }
    fail<TreeError>(op, ": ", name.spelling, " matches nothing in the tree, whose paths are {",
                    shown, count > kMostShown ? ", ...}" : "}",
                    "; correct it, or use a predicate for what may be absent");
  }
}

const std::string& Selection::path(std::size_t leaf) {
  if (paths_.empty()) {
    for (const FlatTrees::Tree& entry : flat_.trees) {
      std::ranges::move(entry.structure.paths(), std::back_inserter(paths_));
    }
  }
  return paths_[leaf];
}

}  // namespace detail
}  // namespace tendril
