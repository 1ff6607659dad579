// Any file is loaded or refused with one of Tendril's errors, by each of the public functions.

#include <complex>
#include <cstdint>
#include <cstdlib>
#include <string>

#include <sys/mman.h>
#include <unistd.h>

#include <tendril/io.hpp>
#include <tendril/tree.hpp>

#include "io/checkpoint.hpp"

namespace {

template <class Action>
void allow_refusal(const Action& action) {
  try {
    action();
  } catch (const tendril::FileError&) {
    return;
  } catch (const tendril::TreeError&) {
    return;
  }
}

/// `load` gives an undefined tensor for an entry whose dtype is not supported.
void read_elements(const tendril::Tensor& tensor) {
  if (tensor.defined()) {
    tensor.reshape({tensor.size()}).to_vector<std::complex<float>>();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace io = tendril::io;
  static const int file = ::memfd_create("input", 0);
  if (::ftruncate(file, 0) != 0 || ::pwrite(file, data, size, 0) != static_cast<ssize_t>(size)) {
    std::abort();
  }
  const std::string path = "/proc/self/fd/" + std::to_string(file);
  const io::LoadOptions options{.memory_map = size % 2 == 0};

  allow_refusal([&] { read_elements(io::load_npy(path, options)); });
  allow_refusal([&] { tendril::tree::for_each(read_elements, io::load(path, options)); });
  allow_refusal([&] {
    tendril::testing::Checkpoint checkpoint;
    io::load_into(path, checkpoint, {.allow_missing = true, .allow_extra = true});
  });
  return 0;
}
