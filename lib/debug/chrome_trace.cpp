#include "debug/chrome_trace.hpp"

#include <cerrno>
#include <iomanip>
#include <iostream>
#include <system_error>

#include <tendril/error.hpp>

#include "base/fail.hpp"

namespace tendril::detail {
namespace {

/// A JSON string. Control characters, which no name needs, become spaces.
std::string json(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') {
      result += '\\';
    }
    result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return result + '"';
}

}  // namespace

ChromeTrace::ChromeTrace(const std::filesystem::path& path) : path_(path), file_(path) {
  if (!file_) {
    const std::string reason = std::generic_category().message(errno);
    fail<Error>("Profiler: cannot write the trace to ", path, ": ", reason);
  }
  file_.imbue(std::locale::classic());
  file_ << std::fixed << std::setprecision(3) << R"({"traceEvents":[)";
}

ChromeTrace::~ChromeTrace() {
  file_ << "\n]}\n";
  file_.close();
  if (!file_) {
    std::cerr << "tendril: warning: the trace " << path_ << " could not be written whole\n";
  }
}

void ChromeTrace::add(const Event& event) {
  file_ << separator_ << '\n'
        << R"({"ph":"X","pid":1,"tid":1,"name":)" << json(event.name) << R"(,"cat":)"
        << json(event.category) << R"(,"ts":)" << event.start_seconds * 1e6 << R"(,"dur":)"
        << event.seconds * 1e6 << R"(,"args":{"inputs":)" << json(event.inputs) << "}}";
  separator_ = ",";
}

}  // namespace tendril::detail
