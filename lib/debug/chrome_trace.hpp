#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace tendril::detail {

/// A file in the Trace Event Format, written as the events come so that memory stays flat.
class ChromeTrace {
 public:
  struct Event {
    std::string_view name;
    std::string_view category;
    std::string_view inputs;
    double start_seconds;
    double seconds;
  };

  /// Throws Error if the file cannot be made.
  explicit ChromeTrace(const std::filesystem::path& path);
  ChromeTrace(const ChromeTrace&) = delete;
  ChromeTrace& operator=(const ChromeTrace&) = delete;

  /// Ends the file, and says so on standard error if it could not be written.
  ~ChromeTrace();

  void add(const Event& event);

 private:
  std::filesystem::path path_;
  std::ofstream file_;
  std::string_view separator_;
};

}  // namespace tendril::detail
