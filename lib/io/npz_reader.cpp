#include <algorithm>
#include <set>

#include "io/archive.hpp"
#include "io/errors.hpp"
#include "io/fields.hpp"
#include "io/format.hpp"
#include "io/json_header.hpp"
#include "io/npy_header.hpp"
#include "io/npz.hpp"

namespace tendril::io::detail {
namespace {

/// Deflate needs at least two bits for its longest run, of 258 bytes.
constexpr std::uint64_t kMaxDeflateRatio = 1032;

/// Checks the size that a member claims against the bytes that it takes in the file.
void check_member(const zip_stat_t& member) {
  if (member.encryption_method != ZIP_EM_NONE) {
    fail<FileError>("it is encrypted, which is not supported");
  }
  if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE) {
    fail<FileError>("its compression method, ", member.comp_method,
                    ", is not supported; members must be stored or deflated");
  }
  if (member.comp_method == ZIP_CM_STORE ? member.size != member.comp_size
                                         : member.size / kMaxDeflateRatio > member.comp_size) {
    fail<FileError>("it is inconsistent: ", member.comp_size, " bytes cannot unpack to ",
                    member.size);
  }
}

/// One member, open and read up to its elements.
class MemberReader {
 public:
  MemberReader(zip_t* zip, const zip_stat_t& member) {
    check_member(member);
    file_.reset(zip_fopen_index(zip, member.index, 0));
    if (file_ == nullptr) {
      fail<FileError>("it is damaged: ", zip_strerror(zip));
    }
    header_ =
        read_npy_header(member.size, [this](void* to, std::size_t bytes) { fill(to, bytes); });
    require_nothing_after(header_, member.size);
  }

  const StoredArray& array() const { return header_.array; }

  Tensor read() {
    Tensor tensor;
    stream([&](ReadBytes read) { tensor = read_array(array(), read); });
    return tensor;
  }

  void stream(ConsumeBytes consume) {
    consume([this](void* to, std::size_t bytes) { fill(to, bytes); });
    // libzip compares the checksum only when a read meets the end.
    std::byte extra{};
    if (read_some(&extra, 1) != 0) {
      fail<FileError>("it is damaged: it unpacks to more bytes than it claims");
    }
  }

 private:
  std::size_t read_some(std::byte* to, std::size_t bytes) {
    // A piece that fits in the cache is still there for its checksum.
    constexpr std::size_t kPieceBytes = 256 << 10;
    const zip_int64_t count = zip_fread(file_.get(), to, std::min(bytes, kPieceBytes));
    if (count < 0) {
      fail<FileError>("it is damaged: ", zip_file_strerror(file_.get()));
    }
    return static_cast<std::size_t>(count);
  }

  void fill(void* to, std::size_t bytes) {
    for (std::size_t done = 0; done < bytes;) {
      const std::size_t count = read_some(static_cast<std::byte*>(to) + done, bytes - done);
      if (count == 0) {
        fail<FileError>("it is truncated: it unpacks to fewer bytes than it claims");
      }
      done += count;
    }
  }

  std::unique_ptr<zip_file_t, ReleaseZip> file_;
  NpyHeader header_;
};

Zip open_zip(const InputFile& file) {
  Descriptor descriptor = file.duplicate();
  int code = 0;
  Zip zip(zip_fdopen(descriptor.get(), 0, &code));
  if (zip == nullptr) {
    fail<FileError>("it is truncated or damaged: its zip directory cannot be read (",
                    describe_zip_error(code), ")");
  }
  descriptor.release();  // libzip has closed it.
  return zip;
}

class NpzArchive final : public Archive {
 public:
  explicit NpzArchive(const InputFile& file) : zip_(open_zip(file)) {
    std::set<std::string_view> seen;
    std::uint64_t unclaimed = file.size();
    const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(zip_.get(), 0));
    for (zip_uint64_t index = 0; index < count; ++index) {
      zip_stat_t member;
      if (zip_stat_index(zip_.get(), index, 0, &member) != 0 || member.name == nullptr) {
        fail<FileError>("its zip directory is damaged: ", zip_strerror(zip_.get()));
      }
      // A sum, because members that overlap could claim the same bytes any number of times.
      if (member.comp_size > unclaimed) {
        fail<FileError>("it is inconsistent: its members claim more than its ", file.size(),
                        " bytes");
      }
      unclaimed -= member.comp_size;
      add(member, seen);
    }
    const char* comment = zip_get_archive_comment(zip_.get(), nullptr, ZIP_FL_ENC_RAW);
    if (comment != nullptr && std::string_view(comment).starts_with(kMarkComment)) {
      metadata_[kMarkKey] = comment + kMarkComment.size();
    }
  }

  const std::vector<std::string>& names() const override { return names_; }
  const Metadata& metadata() const override { return metadata_; }

  StoredArray describe(std::size_t entry) override {
    return MemberReader(zip_.get(), members_[entry]).array();
  }

  Tensor read(std::size_t entry) override {
    return MemberReader(zip_.get(), members_[entry]).read();
  }

  void stream(std::size_t entry, ConsumeBytes consume) override {
    MemberReader(zip_.get(), members_[entry]).stream(consume);
  }

 private:
  void add(const zip_stat_t& member, std::set<std::string_view>& seen) {
    std::string_view name = member.name;
    if (name.ends_with("/data.pkl") || name == "data.pkl") {
      fail_on_pickle();
    }
    if (name.ends_with('/')) {
      return;
    }
    name.remove_suffix(name.ends_with(kMemberSuffix) ? kMemberSuffix.size() : 0);
    if (!seen.insert(name).second) {
      fail<FileError>("it has the name ", quote(name), " twice");
    }
    if (name == kMetadataArray) {
      metadata_ = in_entry(name, [&] { return read_metadata(member); });
    } else {
      names_.emplace_back(name);
      members_.push_back(member);
    }
  }

  Metadata read_metadata(const zip_stat_t& member) {
    MemberReader reader(zip_.get(), member);
    if (reader.array().dtype != uint8) {
      fail<FileError>("metadata must be uint8, not ", reader.array().dtype);
    }
    check_json_size(byte_count(reader.array()));
    return parse_json_metadata(ElementBytes(reader.read()).get());
  }

  Zip zip_;
  std::vector<std::string> names_;
  std::vector<zip_stat_t> members_;
  Metadata metadata_;
};

}  // namespace

std::unique_ptr<Archive> open_npz(const InputFile& file) {
  return std::make_unique<NpzArchive>(file);
}

}  // namespace tendril::io::detail
