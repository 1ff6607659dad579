#include "folder.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>
#include <system_error>

#include <unistd.h>

#include "fail.hpp"
#include "text.hpp"

namespace language {

namespace fs = std::filesystem;

namespace {

constexpr std::array kTextFiles{kConfig,
                                "generation_config.json",
                                "tokenizer.json",
                                "tokenizer_config.json",
                                "special_tokens_map.json",
                                "chat_template.jinja",
                                "vocab.json",
                                "merges.txt"};

}  // namespace

void require_files(const fs::path& folder, std::initializer_list<const char*> names,
                   std::string_view advice) {
  if (!fs::is_directory(folder)) {
    fail(folder, fs::exists(folder) ? " is not a folder; " : " does not exist; ", advice);
  }
  for (const char* name : names) {
    if (!fs::exists(folder / name)) {
      fail(folder, " has no ", name, "; ", advice);
    }
  }
}

bool holds_checkpoint_files(const fs::path& folder) {
  const auto is_there = [&](const char* name) { return fs::exists(folder / name); };
  return is_there(kWeights) || is_there(kWeightsIndex) || std::ranges::any_of(kTextFiles, is_there);
}

void prepare_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK | X_OK) != 0) {
    fail("cannot save in ", folder, ": ", error ? error.message() : std::strerror(errno));
  }
}

// By way of a new file, since the old one may be read-only, or a link to the original.
void replace_file(const fs::path& file, std::string_view content) {
  const fs::path fresh = file.string() + ".new";
  if (std::ofstream stream(fresh, std::ios::binary); !(stream << content).flush()) {
    fail("cannot write ", fresh, ": ", std::strerror(errno));
  }
  fs::rename(fresh, file);
}

void copy_all_but_weights(const fs::path& from, const fs::path& to) {
  for (const char* name : kTextFiles) {
    if (!fs::exists(from / name)) {
      fs::remove(to / name);
    } else if (!fs::equivalent(from, to)) {
      replace_file(to / name, read_text(from / name));
    }
  }
}

}  // namespace language
