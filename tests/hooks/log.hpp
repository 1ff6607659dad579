#pragma once

#include <functional>
#include <sstream>
#include <string>
#include <utility>

#include <tendril/tensor.hpp>

namespace tendril::testing {

/// One type for all functions, so that each transform is instantiated once.
using Function = std::function<Tensor(const Tensor&)>;

/// What callbacks saw, in order, such as "x=1,2 y=3".
class Log {
 public:
  std::function<void(const Tensor&)> as(const char* label) {
    return [this, label](const Tensor& seen) {
      std::ostringstream entry;
      entry << (text_.empty() ? "" : " ") << label;
      char separator = '=';
      for (const double value : seen.to_vector<double>()) {
        entry << std::exchange(separator, ',') << value;
      }
      text_ += entry.str();
    };
  }

  std::string take() { return std::exchange(text_, {}); }

 private:
  std::string text_;
};

}  // namespace tendril::testing
