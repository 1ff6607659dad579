// An IDX file is two zero bytes, a byte for the element type, a byte for the rank, a 32-bit size
// for each axis, and the elements in row-major order. All numbers are big-endian.

#include "idx.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>
#include <zlib.h>

namespace td = tendril;

namespace {

template <class T>
T from_big_endian(T value) {
  auto bytes = std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
  if constexpr (std::endian::native == std::endian::little) {
    std::ranges::reverse(bytes);
  }
  return std::bit_cast<T>(bytes);
}

/// A file read through zlib, which passes one that is not gzipped through unchanged.
class Input {
 public:
  explicit Input(std::filesystem::path path)
      : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    if (file_ == nullptr) {
      fail("cannot be opened: ", std::strerror(errno));
    }
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw DataError(path_, absl::StrCat(parts...));
  }

  /// The next `count` numbers, or all that are left. Memory grows only as data arrives, so a header
  /// that lies about the size cannot exhaust it.
  template <class T>
  std::vector<T> read_up_to(std::size_t count) {
    constexpr std::size_t kChunk = 1 << 20;
    std::vector<T> values;
    while (values.size() < count) {
      const std::size_t start = values.size();
      const std::size_t wanted = std::min(count - start, kChunk);
      values.resize(start + wanted);
      const std::size_t found = gzfread(&values[start], sizeof(T), wanted, file_.get());
      check_stream();
      if (found < wanted) {
        values.resize(start + found);
        break;
      }
    }
    std::ranges::transform(values, values.begin(), from_big_endian<T>);
    return values;
  }

 private:
  void check_stream() const {
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) {
      fail("cannot be read: ", std::strerror(errno));
    }
    if (status != Z_OK) {
      fail("the gzip stream is ", status == Z_BUF_ERROR ? "truncated" : "damaged");
    }
  }

  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

template <class T>
td::Tensor read_array(Input& input, std::size_t rank) {
  const std::vector<std::uint32_t> sizes = input.read_up_to<std::uint32_t>(rank);
  if (sizes.size() < rank) {
    input.fail("the header is truncated");
  }
  const td::Shape shape(sizes);

  std::size_t count = 1;
  for (const std::size_t size : sizes) {
    if (size > 0 && count > std::vector<T>().max_size() / size) {
      input.fail("the header gives the shape ", to_string(shape), ", which is too large");
    }
    count *= size;
  }

  const std::vector<T> values = input.read_up_to<T>(count);
  if (values.size() < count) {
    input.fail("the file is truncated: the shape ", to_string(shape), " needs ", count,
               " elements, but there are ", values.size());
  }
  if (!input.read_up_to<std::uint8_t>(1).empty()) {
    input.fail("there is more data than the shape ", to_string(shape), " holds");
  }
  return td::tensor(values, shape);
}

}  // namespace

td::Tensor read_idx(const std::filesystem::path& path) {
  Input input(path);
  const std::vector<std::uint8_t> magic = input.read_up_to<std::uint8_t>(4);
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0) {
    input.fail("not an IDX file, which starts with two zero bytes, a type and a rank");
  }
  const std::size_t rank = magic[3];
  switch (magic[2]) {
    case 0x08:
      return read_array<std::uint8_t>(input, rank);
    case 0x09:
      return read_array<std::int8_t>(input, rank);
    case 0x0b:
      return read_array<std::int16_t>(input, rank);
    case 0x0c:
      return read_array<std::int32_t>(input, rank);
    case 0x0d:
      return read_array<float>(input, rank);
    case 0x0e:
      return read_array<double>(input, rank);
    default:
      input.fail("not an IDX file: 0x", absl::Hex(magic[2], absl::kZeroPad2),
                 " is not one of its element types");
  }
}
