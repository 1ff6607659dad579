#include <deque>
#include <exception>
#include <new>
#include <optional>

#include "io/archive.hpp"
#include "io/errors.hpp"
#include "io/fields.hpp"
#include "io/json_header.hpp"
#include "io/npy_header.hpp"
#include "io/npz.hpp"

namespace tendril::io::detail {
namespace {

zip_int64_t report_size(void* data, std::uint64_t size) {
  auto* status = static_cast<zip_stat_t*>(data);
  zip_stat_init(status);
  status->size = size;
  status->valid |= ZIP_STAT_SIZE;
  return sizeof(zip_stat_t);
}

/// Calls `Source::run`. No exception may pass through libzip, so one is kept for the caller.
template <class Source>
zip_int64_t call_source(void* state, void* data, zip_uint64_t length,
                        zip_source_cmd_t command) noexcept {
  auto& source = *static_cast<Source*>(state);
  if (command == ZIP_SOURCE_ERROR) {
    zip_error_t error;
    zip_error_init_with_code(&error, ZIP_ER_INTERNAL);
    return zip_error_to_data(&error, data, length);
  }
  try {
    return source.run(command, data, length);
  } catch (...) {
    source.failure() = std::current_exception();
    return -1;
  }
}

/// Has libzip write the archive into a Replacement. Given a path, libzip would make a temporary
/// file of its own, which a crash would leave behind.
class ArchiveSink {
 public:
  ArchiveSink(Replacement& file, std::exception_ptr& failure) : file_(file), failure_(failure) {}

  std::exception_ptr& failure() { return failure_; }

  zip_int64_t run(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        return report_size(data, 0);
      case ZIP_SOURCE_WRITE:
        file_.write_at(position_, {static_cast<const char*>(data), length});
        position_ += length;
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK_WRITE: {
        const zip_int64_t position =
            zip_source_seek_compute_offset(position_, file_.size(), data, length, nullptr);
        position_ = static_cast<std::uint64_t>(position);
        return position < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(position_);
      default:
        return 0;  // There is nothing to read, and the Replacement commits or rolls back.
    }
  }

 private:
  Replacement& file_;
  std::exception_ptr& failure_;
  std::uint64_t position_ = 0;
};

/// Gives libzip one array as a .npy file. It holds a dense copy on the host, where one is needed,
/// only while that member is being written.
class MemberSource {
 public:
  MemberSource(Tensor array, std::exception_ptr& failure)
      : array_(std::move(array)),
        header_(format_npy_header(array_.dtype(), array_.shape())),
        size_(header_.size() + byte_count({array_.dtype(), array_.shape()})),
        failure_(failure) {}

  std::exception_ptr& failure() { return failure_; }

  zip_int64_t run(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        return report_size(data, size_);
      case ZIP_SOURCE_OPEN:
        unread_header_ = header_;
        unread_elements_ = elements_.emplace(array_).get();
        return 0;
      case ZIP_SOURCE_READ: {
        std::string_view& unread = unread_header_.empty() ? unread_elements_ : unread_header_;
        const std::size_t count = unread.copy(static_cast<char*>(data), length);
        unread.remove_prefix(count);
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_CLOSE:
      case ZIP_SOURCE_FREE:
        elements_.reset();
        return 0;
      default:
        return -1;
    }
  }

 private:
  Tensor array_;
  std::string header_;
  std::uint64_t size_;
  std::exception_ptr& failure_;
  std::optional<ElementBytes> elements_;
  std::string_view unread_header_;
  std::string_view unread_elements_;
};

void check_name(std::string_view name) {
  constexpr std::size_t kMaxNameBytes = 0xffff - kMemberSuffix.size();
  if (name == kMetadataArray) {
    fail<FileError>("the name ", quote(name), " is reserved; rename that tensor");
  }
  if (name.size() > kMaxNameBytes || name.find('\0') != std::string_view::npos) {
    fail<FileError>("a zip file cannot hold the name ", quote(name),
                    ", which has a null character or more than ", kMaxNameBytes, " bytes");
  }
}

Tensor bytes_as_array(std::string_view text) {
  return read_array({uint8, Shape(text.size())}, [text](void* to, std::size_t bytes) {
    text.copy(static_cast<char*>(to), bytes);
  });
}

Zip create_zip(ArchiveSink& sink, const std::string& mark) {
  zip_source_t* source = zip_source_function_create(call_source<ArchiveSink>, &sink, nullptr);
  Zip zip(source == nullptr ? nullptr
                            : zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, nullptr));
  if (zip == nullptr) {
    zip_source_free(source);
  }
  // Nothing is written yet, so only an allocation can have failed.
  if (zip == nullptr || zip_set_archive_comment(zip.get(), mark.data(),
                                                static_cast<zip_uint16_t>(mark.size())) != 0) {
    throw std::bad_alloc();
  }
  return zip;
}

void add_member(zip_t* zip, const std::string& name, MemberSource& content, bool compress) {
  // NumPy's choices. The date, 1 January 1980, is fixed so that equal trees give equal files.
  constexpr zip_uint32_t kDeflateLevel = 6;
  constexpr zip_uint16_t kDate = 1 << 5 | 1;

  zip_source_t* source = zip_source_function(zip, call_source<MemberSource>, &content);
  const std::string member = name + std::string(kMemberSuffix);
  const zip_int64_t index =
      source == nullptr ? -1 : zip_file_add(zip, member.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
  }
  if (index < 0 ||
      zip_set_file_compression(zip, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                               compress ? kDeflateLevel : 0) != 0 ||
      zip_file_set_dostime(zip, index, 0, kDate, 0) != 0) {
    fail<FileError>("cannot add ", quote(name), " to it: ", zip_strerror(zip));
  }
}

}  // namespace

void write_npz(Replacement& file, std::vector<NamedArray> arrays, const Metadata& metadata,
               Layout layout, bool compress) {
  const std::string mark = concatenate(kMarkComment, mark_of(layout));
  for (const NamedArray& named : arrays) {
    check_name(named.name);
  }
  if (!metadata.empty()) {
    arrays.push_back({std::string(kMetadataArray), bytes_as_array(format_json_metadata(metadata))});
  }
  if (arrays.empty()) {
    // libzip writes no file without members. This is the end of a directory that lists none.
    file.append(
        concatenate("PK\5\6", std::string(16, '\0'), static_cast<char>(mark.size()), '\0', mark));
    return;
  }

  // Declared before the archive, which calls the sources until it is released.
  std::exception_ptr failure;
  std::deque<MemberSource> sources;
  ArchiveSink sink(file, failure);
  Zip zip = create_zip(sink, mark);
  for (NamedArray& named : arrays) {
    add_member(zip.get(), named.name, sources.emplace_back(std::move(named.array), failure),
               compress);
  }
  zip_t* const closing = zip.release();
  if (zip_close(closing) != 0) {
    zip.reset(closing);
    if (failure != nullptr) {
      std::rethrow_exception(failure);
    }
    fail<FileError>("cannot write it: ", zip_strerror(closing));
  }
}

}  // namespace tendril::io::detail
