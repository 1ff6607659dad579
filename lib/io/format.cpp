#include "io/format.hpp"

#include "io/errors.hpp"
#include "io/npy_header.hpp"

namespace tendril::io::detail {

using namespace std::string_view_literals;

Format format_of(const InputFile& file) {
  const std::string start = file.read_up_to(0, 32);
  if (start.empty()) {
    fail<FileError>("it is empty");
  }
  if (kNpyMagic.starts_with(start.substr(0, kNpyMagic.size()))) {
    return Format::kNpy;
  }
  // A .safetensors file has no signature. It starts with a 64-bit length, which may look like one.
  const bool has_short_length = start.size() >= 8 && start.substr(4, 4) == "\0\0\0\0"sv;
  const bool has_object = start.size() > 8 && start[8] == '{';
  if (has_short_length && has_object) {
    return Format::kSafetensors;
  }
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) {
    return Format::kNpz;
  }
  if (start.starts_with("version https://git-lfs")) {
    fail<FileError>("it is a Git LFS pointer, not the data; fetch that with `git lfs pull`");
  }
  // From protocol 4 on, a pickle goes on with the length of its first frame.
  if (start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 &&
      (start[2] == '\x95' || !has_short_length)) {
    fail_on_pickle();
  }
  if (start.starts_with("\x1f\x8b\x08")) {
    fail<FileError>("it is compressed with gzip; decompress it first");
  }
  if (has_short_length || has_object) {
    return Format::kSafetensors;
  }
  fail<FileError>(start.size() < 8 ? "it is truncated, or not" : "it is not",
                  " a .npy, .npz or .safetensors file: it starts with ", quote(start));
}

void fail_on_pickle() {
  fail<FileError>(
      "it is a Python pickle, such as torch.save writes, which is never loaded because it can run "
      "code; convert it to .safetensors in Python");
}

}  // namespace tendril::io::detail
