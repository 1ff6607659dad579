#include "cpu/codegen/machine_text.hpp"

#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <string>

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace tendril::detail::cpu {
namespace {

/// perf looks for the names of generated code in a file that is named after the process.
void name_for_perf(const void* start, std::size_t bytes) {
  const char* wanted = std::getenv("TENDRIL_PERF_MAP");
  if (wanted == nullptr || std::string_view(wanted) != "1") {
    return;
  }
  static constinit std::atomic<int> count = 0;
  const std::string line = absl::StrCat(absl::Hex(std::bit_cast<std::uintptr_t>(start)), " ",
                                        absl::Hex(bytes), " tendril::kernel_", count++, "\n");
  const int file = open(absl::StrCat("/tmp/perf-", getpid(), ".map").c_str(),
                        O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file >= 0) {
    // A name that is lost only shows as an address in a profile.
    [[maybe_unused]] const auto written = write(file, line.data(), line.size());
    close(file);
  }
}

class MachineText final : public Text {
 public:
  MachineText(std::size_t bytes, std::vector<std::size_t> labels)
      : bytes_(bytes),
        labels_(std::move(labels)),
        pages_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
  MachineText(const MachineText&) = delete;
  MachineText& operator=(const MachineText&) = delete;

  ~MachineText() override {
    if (pages_ != MAP_FAILED) {
      munmap(pages_, bytes_);
    }
  }

  bool fill(const std::byte* code) {
    if (pages_ == MAP_FAILED) {
      return false;
    }
    std::memcpy(pages_, code, bytes_);
    if (mprotect(pages_, bytes_, PROT_READ | PROT_EXEC) != 0) {
      return false;
    }
    __builtin___clear_cache(static_cast<char*>(pages_), static_cast<char*>(pages_) + bytes_);
    name_for_perf(pages_, bytes_);
    return true;
  }

  // The sanitizer would look for a signature before the code.
#if defined(__clang__)
  [[clang::no_sanitize("function")]]
#endif
  std::int64_t run(Label entry, std::byte* frame) const override {
    using Function = std::int64_t (*)(std::byte*);
    return reinterpret_cast<Function>(static_cast<std::byte*>(pages_) + labels_[entry])(frame);
  }

 private:
  std::size_t bytes_;
  std::vector<std::size_t> labels_;
  void* pages_;
};

}  // namespace

std::unique_ptr<Text> machine_text(std::span<const std::byte> code,
                                   std::vector<std::size_t> labels) {
  auto text = std::make_unique<MachineText>(code.size(), std::move(labels));
  return text->fill(code.data()) ? std::move(text) : nullptr;
}

}  // namespace tendril::detail::cpu
