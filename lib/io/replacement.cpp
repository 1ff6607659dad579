#include "io/replacement.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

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

constexpr const char* kOpenFiles = "/proc/thread-self/fd/";

/// The same for every save of one file from one machine. Machines differ because a network file
/// system may not share their locks.
std::size_t name_tag(const std::filesystem::path& target) {
  utsname system = {};
  ::uname(&system);
  return std::hash<std::string>()(concatenate(system.nodename, '/', target.filename().string()));
}

/// A save holds the lock of its temporary file, and the system drops it when the process ends.
bool lock(const Descriptor& file, int operation) {
  int status = 0;
  do {
    status = ::flock(file.get(), operation);
  } while (status != 0 && errno == EINTR);
  return status == 0;
}

bool is_at(const Descriptor& file, const std::string& path) {
  struct stat held = {};
  struct stat named = {};
  return ::fstat(file.get(), &held) == 0 && ::lstat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void remove_if_abandoned(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file.is_open() && lock(file, LOCK_EX | LOCK_NB) && is_at(file, path)) {
    ::unlink(path.c_str());
  }
}

}  // namespace

Replacement::Replacement(const std::string& target, Staging staging) {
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

  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  // A file without a name can be given one only through /proc.
  if (staging == Staging::kUnnamed && ::access(kOpenFiles, X_OK) == 0) {
    descriptor_ = Descriptor(::open(directory_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  }
  if (descriptor_.is_open()) {
    lock(descriptor_, LOCK_EX);
  } else {
    take_name([&](const std::string& name) {
      descriptor_ = Descriptor(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
      if (!descriptor_.is_open()) {
        return errno;
      }
      // Until it is locked, another save may take it for abandoned.
      lock(descriptor_, LOCK_EX);
      return is_at(descriptor_, name) ? 0 : EEXIST;
    });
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

void Replacement::take_name(absl::FunctionRef<int(const std::string& name)> create) {
  const std::string stem = concatenate(directory_, "/.tendril-", name_tag(target_), '-');
  for (int slot = 0; temporary_.empty(); ++slot) {
    std::string name = concatenate(stem, slot, ".tmp");
    remove_if_abandoned(name);
    errno = create(name);
    if (errno == 0) {
      temporary_ = std::move(name);
    } else if (errno != EEXIST) {
      fail_with_errno("create a file in its directory");
    }
  }
}

void Replacement::write_at(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
      offset += static_cast<std::uint64_t>(count);
    } else if (errno != EINTR) {
      fail_with_errno("write it");
    }
  }
  size_ = std::max(size_, offset);
}

void Replacement::commit() {
  if (::fsync(descriptor_.get()) != 0) {
    fail_with_errno("write it");
  }
  if (temporary_.empty()) {
    const std::string unnamed = concatenate(kOpenFiles, descriptor_.get());
    take_name([&](const std::string& name) {
      const int status =
          ::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW);
      return status == 0 ? 0 : errno;
    });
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
