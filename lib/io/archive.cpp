#include "io/archive.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "io/errors.hpp"
#include "io/fields.hpp"
#include "io/format.hpp"
#include "io/shard_index.hpp"

namespace tendril::io::detail {
namespace {

std::unique_ptr<Archive> open_single(InputFile file, Format format, bool memory_map) {
  if (format == Format::kNpy) {
    fail<FileError>("it is a .npy file, which has no names; read it with io::load_npy");
  }
  if (format == Format::kShardIndex) {
    fail<FileError>("it is an index, not a file of tensors");
  }
  return format == Format::kNpz ? open_npz(file) : open_safetensors(std::move(file), memory_map);
}

/// The entries of all the files that an index names.
class ShardedArchive final : public Archive {
 public:
  ShardedArchive(const std::filesystem::path& folder, const ShardIndex& index, bool memory_map) {
    for (const auto& [name, shard] : index) {
      if (!shards_.contains(shard)) {
        in_shard(shard, [&, &file = shard] { open_shard(folder, file, memory_map); });
      }
    }
    std::map<std::string_view, Entry> found;
    for (const auto& [shard, archive] : shards_) {
      for (std::size_t entry = 0; entry < archive->names().size(); ++entry) {
        const std::string& name = archive->names()[entry];
        const auto listed = index.find(name);
        if ((listed == index.end() || listed->second == shard) &&
            !found.emplace(name, Entry{shard, archive.get(), entry}).second) {
          fail<FileError>("it is inconsistent: it does not list ", quote(name), ", which both ",
                          quote(found.at(name).shard), " and ", quote(shard), " have");
        }
      }
    }
    for (const auto& [name, shard] : index) {
      if (!found.contains(name)) {
        fail<FileError>("it is inconsistent: it puts ", quote(name), " in ", quote(shard),
                        ", which has no such entry");
      }
    }
    for (const auto& [name, entry] : found) {
      names_.emplace_back(name);
      entries_.push_back(entry);
    }
    merge_metadata();
  }

  const std::vector<std::string>& names() const override { return names_; }
  const Metadata& metadata() const override { return metadata_; }

  bool may_have_torch_layout() const override {
    return std::ranges::any_of(
        shards_, [](const auto& shard) { return shard.second->may_have_torch_layout(); });
  }

  StoredArray describe(std::size_t entry) override {
    return entries_[entry].archive->describe(entries_[entry].position);
  }

  Tensor read(std::size_t entry) override {
    const Entry& place = entries_[entry];
    return in_shard(place.shard, [&] { return place.archive->read(place.position); });
  }

  void stream(std::size_t entry, ConsumeBytes consume) override {
    const Entry& place = entries_[entry];
    in_shard(place.shard, [&] { place.archive->stream(place.position, consume); });
  }

 private:
  struct Entry {
    std::string_view shard;
    Archive* archive;
    std::size_t position;
  };

  template <class Action>
  static std::invoke_result_t<Action> in_shard(std::string_view shard, const Action& action) {
    try {
      return action();
    } catch (const FileError& error) {
      throw FileError("shard " + quote(shard) + ": " + error.what());
    }
  }

  void open_shard(const std::filesystem::path& folder, const std::string& shard, bool memory_map) {
    InputFile file((folder / shard).string());
    const Format format = format_of(file);
    shards_.emplace(shard, open_single(std::move(file), format, memory_map));
  }

  /// Of two texts under one key the first shard's counts, unless they describe the tree.
  void merge_metadata() {
    for (const auto& [shard, archive] : shards_) {
      for (const auto& [key, text] : archive->metadata()) {
        if (metadata_.emplace(key, text).first->second != text && key.starts_with("tendril.")) {
          fail<FileError>("it is inconsistent: its shards differ in the metadata ", quote(key));
        }
      }
    }
  }

  std::map<std::string, std::unique_ptr<Archive>> shards_;
  std::vector<std::string> names_;
  std::vector<Entry> entries_;
  Metadata metadata_;
};

}  // namespace

bool Archive::may_have_torch_layout() const { return may_be_from_torch(metadata()); }

std::unique_ptr<Archive> open_archive(const std::string& path, bool memory_map) {
  InputFile file(path);
  const Format format = format_of(file);
  if (format == Format::kShardIndex) {
    return std::make_unique<ShardedArchive>(std::filesystem::path(path).parent_path(),
                                            read_shard_index(file), memory_map);
  }
  return open_single(std::move(file), format, memory_map);
}

StoredArray describe_entry(Archive& archive, std::size_t entry) {
  return in_entry(archive.names()[entry], [&] { return archive.describe(entry); });
}

Tensor read_entry(Archive& archive, std::size_t entry) {
  return in_entry(archive.names()[entry], [&] { return archive.read(entry); });
}

}  // namespace tendril::io::detail
