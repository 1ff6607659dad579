#include "command_line.hpp"

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/flags/usage_config.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <tendril/backend/device_module.hpp>

ABSL_FLAG(std::string, device, "cpu", "where to compute: cpu, cuda, cuda:1 and so on");

namespace {

tendril::Device named_device() {
  const std::string text = absl::GetFlag(FLAGS_device);
  const std::size_t colon = text.find(':');
  int index = 0;
  if (colon != std::string::npos && !absl::SimpleAtoi(text.substr(colon + 1), &index)) {
    throw std::invalid_argument(
        absl::StrCat("--device is '", text, "', but must be like cpu, cuda or cuda:1"));
  }
  return tendril::backend::find_device(std::string_view(text).substr(0, colon), index);
}

}  // namespace

tendril::Device parse_command_line(int argc, char** argv, std::string_view summary) {
  absl::SetProgramUsageMessage(std::string(summary));
  absl::FlagsUsageConfig usage;
  // Abseil's own flags are in files that end in .cc.
  usage.contains_help_flags = [](auto file) { return absl::EndsWith(file, ".cpp"); };
  absl::SetFlagsUsageConfig(usage);

  const std::vector<char*> rest = absl::ParseCommandLine(argc, argv);
  if (rest.size() > 1) {
    throw std::invalid_argument(absl::StrCat(
        "'", rest[1], "' is not an option; put a value that has spaces in quotes, or see --help"));
  }
  return named_device();
}
