// A .safetensors file is the length of a JSON header in 64 bits, that header, and the elements of
// all its entries without gaps.

#include <algorithm>
#include <array>
#include <optional>

#include "io/archive.hpp"
#include "io/errors.hpp"
#include "io/fields.hpp"
#include "io/json_header.hpp"

namespace tendril::io::detail {
namespace {

using Entry = JsonHeader::Entry;

/// The format has no complex128.
constexpr std::array<std::string_view, tendril::detail::kDTypeCount - 1> kDTypeNames = {
    "BOOL", "I8",  "I16", "I32",  "I64", "U8",  "U16",
    "U32",  "U64", "F16", "BF16", "F32", "F64", "C64"};

/// Nothing if the dtype is not one of Tendril's.
std::optional<StoredArray> stored_array(const Entry& entry) {
  const auto* found = std::ranges::find(kDTypeNames, entry.dtype);
  if (found == kDTypeNames.end()) {
    return std::nullopt;
  }
  return StoredArray{static_cast<DType>(found - kDTypeNames.begin()), entry.shape};
}

void check_entry(const Entry& entry, std::uint64_t expected_begin, std::uint64_t data_bytes) {
  if (entry.end < entry.begin) {
    fail<FileError>("it is inconsistent: its data_offsets run backwards");
  }
  const std::optional<StoredArray> array = stored_array(entry);
  if (array && byte_count(*array) != entry.end - entry.begin) {
    fail<FileError>("it is inconsistent: ", array->dtype, " of shape ", array->shape, " takes ",
                    byte_count(*array), " bytes, and its data_offsets span ",
                    entry.end - entry.begin);
  }
  if (entry.end > data_bytes) {
    fail<FileError>("the file is truncated: the entry ends at byte ", entry.end,
                    " of the data, which has ", data_bytes);
  }
  if (entry.begin != expected_begin) {
    fail<FileError>("it is inconsistent: ", entry.begin < expected_begin
                                                ? "its data overlaps that of another entry"
                                                : "there is a gap before its data");
  }
}

class SafetensorsArchive final : public Archive {
 public:
  SafetensorsArchive(InputFile file, bool memory_map)
      : file_(std::move(file)), memory_map_(memory_map) {
    std::uint64_t length = 0;
    file_.read(0, &length, sizeof(length));
    if (length > file_.size() - std::min<std::uint64_t>(file_.size(), sizeof(length))) {
      fail<FileError>("it is truncated, or not a .safetensors file: its header claims ", length,
                      " bytes, and the file has ", file_.size());
    }
    check_json_size(length);
    header_ = parse_json_header(file_.read_up_to(sizeof(length), length));
    data_begin_ = sizeof(length) + length;
    check_layout(file_.size() - data_begin_);
    for (const Entry& entry : header_.entries) {
      names_.push_back(entry.name);
    }
  }

  const std::vector<std::string>& names() const override { return names_; }
  const Metadata& metadata() const override { return header_.metadata; }

  StoredArray describe(std::size_t entry) override {
    if (std::optional<StoredArray> array = stored_array(header_.entries[entry])) {
      return *std::move(array);
    }
    fail<UnsupportedEntry>(
        "its dtype ", quote(header_.entries[entry].dtype),
        " is not supported; convert it to bools, integers or real floats of 16 to 64 "
        "bits");
  }

  Tensor read(std::size_t entry) override {
    return read_array(describe(entry), file_, data_begin_ + header_.entries[entry].begin,
                      memory_map_);
  }

  void stream(std::size_t entry, ConsumeBytes consume) override {
    std::uint64_t offset = data_begin_ + header_.entries[entry].begin;
    consume([&](void* to, std::size_t bytes) {
      file_.read(offset, to, bytes);
      offset += bytes;
    });
  }

 private:
  /// Since the entries tile the data, loading them all takes no more memory than the file's size.
  void check_layout(std::uint64_t data_bytes) {
    std::ranges::sort(header_.entries, {},
                      [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
    std::uint64_t position = 0;
    for (const Entry& entry : header_.entries) {
      in_entry(entry.name, [&] { check_entry(entry, position, data_bytes); });
      position = entry.end;
    }
    if (position != data_bytes) {
      fail<FileError>("it is inconsistent: its last ", data_bytes - position,
                      " bytes belong to no entry");
    }
  }

  InputFile file_;
  bool memory_map_;
  JsonHeader header_;
  std::uint64_t data_begin_ = 0;
  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<Archive> open_safetensors(InputFile file, bool memory_map) {
  return std::make_unique<SafetensorsArchive>(std::move(file), memory_map);
}

void write_safetensors(Replacement& file, std::vector<NamedArray> arrays, const Metadata& metadata,
                       Layout layout) {
  // With the widest elements first, every entry is aligned and can be mapped.
  std::ranges::sort(arrays, {}, [](const NamedArray& named) {
    return std::pair(-itemsize(named.array.dtype()), std::string_view(named.name));
  });
  JsonHeader header{.entries = {}, .metadata = metadata};
  header.metadata[kMarkKey] = mark_of(layout);
  if (layout == Layout::torch) {
    header.metadata.emplace("format", "pt");  // Hugging Face's loaders look for it.
  }
  std::uint64_t position = 0;
  for (const auto& [name, array] : arrays) {
    if (array.dtype() == complex128) {
      fail<FileError>("the format cannot hold ", quote(name),
                      ", which is complex128; save a .npz file");
    }
    if (name == kMetadataKey) {
      fail<FileError>("the format reserves the name ", quote(name), "; rename that tensor");
    }
    const std::uint64_t begin = position;
    position += byte_count({array.dtype(), array.shape()});
    header.entries.push_back({name,
                              std::string(kDTypeNames[tendril::detail::index_of(array.dtype())]),
                              array.shape(), begin, position});
  }

  std::string text = format_json_header(header);
  text.append(-text.size() % 8, ' ');
  const std::uint64_t length = text.size();
  file.append({reinterpret_cast<const char*>(&length), sizeof(length)});
  file.append(text);
  for (const NamedArray& named : arrays) {
    file.append(ElementBytes(named.array).get());
  }
}

}  // namespace tendril::io::detail
