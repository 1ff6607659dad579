#pragma once

#include <ostream>
#include <sstream>
#include <string>

namespace tendril::testing {

/// Keeps what is written to a stream, such as `std::cerr`, until the end of the scope.
class CapturedStream {
 public:
  explicit CapturedStream(std::ostream& stream)
      : stream_(stream), previous_(stream.rdbuf(&text_)) {}
  CapturedStream(const CapturedStream&) = delete;
  CapturedStream& operator=(const CapturedStream&) = delete;
  ~CapturedStream() { stream_.rdbuf(previous_); }

  std::string text() const { return text_.str(); }

 private:
  std::stringbuf text_;
  std::ostream& stream_;
  std::streambuf* previous_;
};

}  // namespace tendril::testing
