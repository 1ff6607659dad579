#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "executable/executable.hpp"
#include "interpreters/recorder.hpp"
#include "support/catch.hpp"
#include "support/same_bits.hpp"

namespace tendril::testing {

using detail::Tensors;
using Function = std::function<Tensors(const Tensors&)>;

/// One that owns its program.
class Executable {
 public:
  explicit Executable(detail::Program program)
      : program_(detail::shared(std::move(program))), compiled_(*program_) {}

  Tensors run(Tensors inputs) const { return compiled_.run(std::move(inputs)); }
  std::string to_string() const { return compiled_.to_string(); }

 private:
  detail::ProgramPointer program_;
  detail::Executable compiled_;
};

inline Executable compiled(const Function& function, const Tensors& like) {
  static constexpr detail::TracerKind kRecording{.transform = "record", .has_real_value = false};
  return Executable(detail::record(kRecording, function, detail::specs_of(like)).program);
}

inline void check_same(const Tensors& actual, const Tensors& expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    INFO("result " << i);
    expect_same_bits(actual[i], expected[i]);
  }
}

/// Checks two runs against the eager function, and returns the optimised program's text.
inline std::string check_against_eager(const Function& function, const Tensors& arguments) {
  const Tensors expected = function(arguments);
  const Executable executable = compiled(function, arguments);
  const std::string text = executable.to_string();
  INFO(text.substr(0, 2000));
  const Tensors first = executable.run(arguments);
  check_same(executable.run(arguments), expected);
  check_same(first, expected);
  return text;
}

inline int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos;
       at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

}  // namespace tendril::testing
