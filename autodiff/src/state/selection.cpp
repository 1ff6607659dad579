#include "selection.hpp"

#include <algorithm>
#include <iterator>

#include <absl/strings/str_cat.h>

#include "cell.hpp"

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
  return [pattern = std::move(pattern)](const Candidate& candidate) {
    return detail::is_at_or_under(candidate.path(), pattern);
  };
}

Filter path_contains(const std::string& step) {
  return [step = absl::StrCat(".", step, ".")](const Candidate& candidate) {
    return absl::StrCat(".", std::string(candidate.path()), ".").find(step) != std::string::npos;
  };
}

Filter with_tag(std::string tag) {
  return FilterAccess::reading_path(false, [tag = std::move(tag)](const Candidate& candidate) {
    return std::ranges::find(candidate.tags(), tag) != candidate.tags().end();
  });
}

Filter operator||(const Filter& a, const Filter& b) {
  return FilterAccess::reading_path(
      FilterAccess::reads_path(a) || FilterAccess::reads_path(b),
      [a, b](const Candidate& candidate) { return a(candidate) || b(candidate); });
}

Filter operator&&(const Filter& a, const Filter& b) { return !(!a || !b); }

Filter operator!(const Filter& filter) {
  return FilterAccess::reading_path(
      FilterAccess::reads_path(filter),
      [filter](const Candidate& candidate) { return !filter(candidate); });
}

namespace detail {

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
  const Forest::Slot* slot = forest_.variable_at(leaf);
  return filter(slot != nullptr ? Candidate(where, value, &slot->cell->kind(), slot->cell->tags())
                                : Candidate(where, value, nullptr, {}));
}

const std::string& Selection::path(std::size_t leaf) {
  if (paths_.empty()) {
    for (const Forest::Tree& entry : forest_.trees) {
      std::ranges::move(entry.structure.paths(), std::back_inserter(paths_));
    }
  }
  return paths_[leaf];
}

}  // namespace detail
}  // namespace tendril
