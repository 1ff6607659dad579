#include "io/format.hpp"

#include "io/errors.hpp"
#include "io/npy_header.hpp"

namespace tendril::io::detail {

using namespace std::string_view_literals;

namespace {

bool starts_json_object(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  text.remove_prefix(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && text[first] == '{';
}

}  // namespace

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
  if (!has_short_length && (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))) {
    fail<FileError>("it is text in UTF-16; the index of a sharded checkpoint must be UTF-8");
  }
  if (start.starts_with("\x1f\x8b\x08")) {
    fail<FileError>("it is compressed with gzip; decompress it first");
  }
  if (!has_short_length && starts_json_object(start)) {
    return Format::kShardIndex;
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
