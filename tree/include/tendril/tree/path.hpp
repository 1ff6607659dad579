#pragma once

// Where a traversal is, and the errors that say so.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include <tendril/tree/error.hpp>
#include <tendril/tree/values.hpp>

namespace tendril::tree::detail {

/// One step from the root. The steps live on the call stack, and become text only on demand.
struct Path {
  const Path* parent = nullptr;
  /// The step goes by its name if it has one, else by its key if that can be printed, else by
  /// index.
  const std::string_view* name = nullptr;
  std::size_t index = 0;
  const void* key = nullptr;
  bool (*append_key)(std::string& out, const void* key) = nullptr;
};

template <class Key>
bool append_key(std::string& out, const void* key) {
  return detail::append_value(out, *static_cast<const Key*>(key), "");
}

[[gnu::noinline]] inline void append_path(std::string& out, const Path& path) {
  if (path.parent == nullptr) {
    return;
  }
  append_path(out, *path.parent);
  if (path.name != nullptr && path.name->empty()) {
    return;
  }
  append_text(out, out.empty() ? "" : ".");
  if (path.name != nullptr) {
    append_text(out, *path.name);
  } else if (path.key == nullptr || !path.append_key(out, path.key)) {
    append_number(out, path.index);
  }
}

[[gnu::noinline]] inline std::string to_string(const Path& path) {
  std::string text;
  append_path(text, path);
  return text;
}

[[gnu::cold, gnu::noinline]] inline std::string join(
    std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) {
    append_text(text, part);
  }
  return text;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(
    std::initializer_list<std::string_view> parts) {
  throw TreeError(join(parts));
}

inline std::string_view place(std::string_view path) { return path.empty() ? "the root" : path; }

[[gnu::cold, gnu::noinline]] inline std::string_view article(std::string_view name) {
  const bool vowel = !name.empty() && std::strchr("aeiouAEIOU", name[0]) != nullptr;
  return vowel ? "an " : "a ";
}

/// What a node looks like to a message about its extent.
struct Label {
  enum Form { kSingle, kOptional, kSequence, kChoice };

  std::string_view name;
  Form form = kSingle;
  /// The name of the child of an optional or of a choice.
  std::string_view child;
  /// The number of children, or the index of the alternative.
  std::size_t count = 0;
};

[[gnu::cold, gnu::noinline]] inline std::string describe(const Label& label) {
  std::string count;
  append_number(count, label.count);
  if (label.form == Label::kSingle) {
    return join({article(label.name), label.name});
  }
  if (label.form == Label::kChoice) {
    return join({article(label.child), label.child, " (alternative ", count, ")"});
  }
  if (label.count == 0) {
    return join({"an empty ", label.name});
  }
  return label.form == Label::kOptional ? join({article(label.child), label.child})
                                        : join({article(label.name), label.name, " of ", count});
}

/// Two trees under comparison, and what messages call them.
struct Comparison {
  std::string_view op;
  std::string_view a_name;
  std::string_view b_name;
};

inline Comparison first_with(std::string_view op, std::size_t position) {
  constexpr std::string_view kOrdinals[] = {"the first",  "the second", "the third",
                                            "the fourth", "the fifth",  "the sixth"};
  return {op, kOrdinals[0], position < std::size(kOrdinals) ? kOrdinals[position] : "a later one"};
}

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_to_match(const Comparison& trees,
                                                                 std::string_view path,
                                                                 std::string_view a,
                                                                 std::string_view b) {
  fail({trees.op, ": the trees differ at ", place(path), ": ", trees.a_name, " has ", a, ", ",
        trees.b_name, " ", b});
}

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_on_labels(std::string_view op,
                                                                  std::size_t position,
                                                                  const Path& path, const Label& a,
                                                                  const Label& b) {
  fail_to_match(first_with(op, position), to_string(path), describe(a), describe(b));
}

[[noreturn, gnu::cold]] inline void fail_on_sharing(const Comparison& trees, std::string_view path,
                                                    bool a_repeats, bool b_repeats) {
  constexpr std::string_view kRepeated = "a node shared with an earlier place";
  constexpr std::string_view kNew = "a node of its own";
  const std::string_view b = a_repeats ? "one shared with another place" : kRepeated;
  fail_to_match(trees, path, a_repeats ? kRepeated : kNew, b_repeats ? b : kNew);
}

/// Names a key that only one side has. The keys are given as text.
template <class Keys>
[[noreturn, gnu::cold]] void fail_on_keys(const Comparison& trees, std::string_view path,
                                          const Keys& a, const Keys& b) {
  std::map<std::string_view, typename Keys::difference_type> surplus;
  for (const std::string& key : a) {
    ++surplus[key];
  }
  for (const std::string& key : b) {
    --surplus[key];
  }
  for (const auto& [key, count] : surplus) {
    if (count > 0) {
      fail_to_match(trees, path, join({"the key ", key}), "does not");
    }
    if (count < 0) {
      fail_to_match({trees.op, trees.b_name, trees.a_name}, path, join({"the key ", key}),
                    "does not");
    }
  }
  fail_to_match(trees, path, "some keys", "other keys, or the same in another order");
}

/// Keeps the recursion of one traversal within the stack, by the levels and the bytes it has used.
class DepthLimit {
 public:
  static constexpr std::size_t kMaxLevels = 1000;
  static constexpr std::size_t kMaxBytes = std::size_t{4} << 20;

  void enter(std::string_view op) {
    if (++levels_ >= kMeasuredFrom) [[unlikely]] {
      check(op);
    }
  }

  void leave() { --levels_; }

 private:
  // Ordinary trees are shallower than this, and pay for a counter only.
  static constexpr std::size_t kMeasuredFrom = 4;

  [[gnu::noinline]] void check(std::string_view op) {
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    if (levels_ == kMeasuredFrom) {
      origin_ = here;
    }
    if (levels_ > kMaxLevels || (here < origin_ && origin_ - here > kMaxBytes)) {
      fail({op,
            ": the tree is nested too deeply (the limits are 1000 containers and 4 MiB of stack); "
            "hold a long chain in a vector"});
    }
  }

  std::size_t levels_ = 0;
  std::uintptr_t origin_ = 0;
};

}  // namespace tendril::tree::detail
