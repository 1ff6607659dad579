#include "io/replacement.hpp"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include <fcntl.h>
#include <sys/stat.h>

#include "io/errors.hpp"

namespace tendril::io::detail {
namespace {

/// A link stays a link: it is the file at its end that is replaced, or created.
std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) {
      return path;
    }
    path = path.parent_path() / next;
  }
  fail<FileError>("its symbolic links form a loop");
}

}  // namespace

Replacement::Replacement(const std::string& target) {
  const std::filesystem::path path = follow_links(target);
  target_ = path.string();
  directory_ = path.has_parent_path() ? path.parent_path().string() : ".";

  struct stat old = {};
  const bool exists = ::stat(target_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    fail<FileError>(S_ISDIR(old.st_mode) ? "it is a directory" : "it is not a regular file");
  }
  // A rename would replace a read-only file too.
  if (exists && ::faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) != 0) {
    fail_with_errno("write it");
  }

  static std::atomic<std::uint64_t> count = 0;
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  while (!descriptor_.is_open()) {
    temporary_ = concatenate(directory_, "/.tendril-", ::getpid(), '-', ++count, ".tmp");
    const int number = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (number < 0 && errno != EEXIST) {
      fail_with_errno("create a file in its directory");
    }
    descriptor_ = Descriptor(number);
  }
  if (exists) {
    // This undoes the umask. A file system without modes refuses, which does no harm.
    ::fchmod(descriptor_.get(), mode);
  }
}

Replacement::~Replacement() {
  if (!temporary_.empty()) {
    ::unlink(temporary_.c_str());
  }
}

void Replacement::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      fail_with_errno("write it");
    }
  }
}

void Replacement::commit() {
  // Opened anew, since a library may have put another file at the temporary path.
  const Descriptor written(::open(temporary_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!written.is_open() || ::fsync(written.get()) != 0 || ::close(descriptor_.release()) != 0) {
    fail_with_errno("write it");
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_with_errno("replace it");
  }
  temporary_.clear();

  // If this fails, a power cut may bring back the old file, but that one is whole too.
  const Descriptor directory(::open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory.is_open()) {
    ::fsync(directory.get());
  }
}

}  // namespace tendril::io::detail
