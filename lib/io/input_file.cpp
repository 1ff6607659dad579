#include "io/input_file.hpp"

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "io/errors.hpp"

namespace tendril::io::detail {

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(const std::string& path)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  struct stat status = {};
  if (!descriptor_.is_open() || ::fstat(descriptor_.get(), &status) != 0) {
    fail_with_errno("open it");
  }
  if (!S_ISREG(status.st_mode)) {
    fail<FileError>(S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void InputFile::read(std::uint64_t offset, void* to, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = ::pread(descriptor_.get(), static_cast<std::byte*>(to) + done,
                                  bytes - done, static_cast<off_t>(offset + done));
    if (count > 0) {
      done += static_cast<std::size_t>(count);
    } else if (count == 0) {
      fail<FileError>("it is truncated: it ends before byte ", offset + bytes);
    } else if (errno != EINTR) {
      fail_with_errno("read it");
    }
  }
}

std::string InputFile::read_up_to(std::uint64_t offset, std::size_t bytes) const {
  std::string text(std::min<std::uint64_t>(bytes, size_ - std::min(offset, size_)), '\0');
  read(offset, text.data(), text.size());
  return text;
}

const std::shared_ptr<const void>& InputFile::mapping() {
  if (mapping_ == nullptr) {
    void* memory = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_.get(), 0);
    if (memory == MAP_FAILED) {
      fail_with_errno("map it into memory");
    }
    mapping_.reset(memory, [size = size_](void* start) { ::munmap(start, size); });
  }
  return mapping_;
}

Descriptor InputFile::duplicate() const {
  Descriptor copy(::fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy.is_open()) {
    fail_with_errno("open it");
  }
  return copy;
}

}  // namespace tendril::io::detail
