#include "fashion_mnist/idx.hpp"

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <zlib.h>

#include <tendril/core.hpp>

#include "fashion_mnist/dataset.hpp"
#include "support/catch.hpp"

namespace fs = std::filesystem;
namespace td = tendril;

namespace {

using Bytes = std::vector<std::uint8_t>;
using Parts = std::initializer_list<std::string_view>;

constexpr std::uint8_t kUInt8 = 0x08;
constexpr std::uint8_t kInt8 = 0x09;
constexpr std::uint8_t kInt16 = 0x0b;
constexpr std::uint8_t kInt32 = 0x0c;
constexpr std::uint8_t kFloat32 = 0x0d;
constexpr std::uint8_t kFloat64 = 0x0e;

Bytes idx(std::uint8_t type, const std::vector<std::uint32_t>& sizes, const Bytes& elements) {
  Bytes bytes{0, 0, type, static_cast<std::uint8_t>(sizes.size())};
  for (const std::uint32_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) {
      bytes.push_back(static_cast<std::uint8_t>(size >> shift));
    }
  }
  bytes.insert(bytes.end(), elements.begin(), elements.end());
  return bytes;
}

/// A temporary folder.
class Folder {
 public:
  Folder() {
    std::string pattern = fs::temp_directory_path() / "tendril-XXXXXX";
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

  /// Compresses the bytes if the name ends in ".gz".
  fs::path write(const std::string& name, const Bytes& bytes) const {
    fs::path file = path_ / name;
    gzFile stream = gzopen(file.c_str(), name.ends_with(".gz") ? "wb" : "wbT");
    gzfwrite(bytes.data(), 1, bytes.size(), stream);
    REQUIRE(gzclose(stream) == Z_OK);
    return file;
  }

  /// Three training and two test images of 1 x 2 pixels, in three classes.
  void write_set(const std::vector<std::string>& names = {
                     "train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte",
                     "t10k-labels-idx1-ubyte"}) const {
    write(names[0], idx(kUInt8, {3, 1, 2}, {10, 30, 30, 10, 10, 30}));
    write(names[1], idx(kUInt8, {3}, {2, 0, 1}));
    write(names[2], idx(kUInt8, {2, 1, 2}, {0, 20, 40, 60}));
    write(names[3], idx(kUInt8, {2}, {1, 2}));
  }

 private:
  fs::path path_;
};

void check_refused(const fs::path& file, Parts parts) {
  td::testing::check_throws<DataError>([&] { return read_idx(file); }, parts);
}

/// Checks that a sound set is refused once one of its files is replaced.
void check_set_refused(const std::string& name, const Bytes& bytes, Parts parts) {
  const Folder folder;
  folder.write_set();
  folder.write(name, bytes);
  td::testing::check_throws<DataError>([&] { return load_dataset(folder.path()); }, parts);
}

}  // namespace

TEST_CASE("every IDX element type is read big-endian, gzipped or not") {
  struct Case {
    std::uint8_t type;
    Bytes elements;
    td::DType dtype;
    std::vector<double> values;
  };
  const std::vector<Case> cases{
      {kUInt8, {1, 0xff}, td::uint8, {1, 255}},
      {kInt8, {1, 0xff}, td::int8, {1, -1}},
      {kInt16, {1, 2, 0xff, 0xfe}, td::int16, {258, -2}},
      {kInt32, {0, 1, 0, 2, 0xff, 0xff, 0xff, 0xfd}, td::int32, {65538, -3}},
      {kFloat32, {0x3f, 0xc0, 0, 0, 0xc1, 0x20, 0, 0}, td::float32, {1.5, -10}},
      {kFloat64, {0x3f, 0xf8, 0, 0, 0, 0, 0, 0, 0xc0, 0, 0, 0, 0, 0, 0, 0}, td::float64, {1.5, -2}},
  };
  const Folder folder;
  for (const Case& each : cases) {
    for (const std::string name : {"array", "array.gz"}) {
      CAPTURE(each.dtype, name);
      const td::Tensor array = read_idx(folder.write(name, idx(each.type, {2, 1}, each.elements)));
      CHECK(array.dtype() == each.dtype);
      CHECK(array.shape() == td::Shape{2, 1});
      CHECK(array.to_vector<double>() == each.values);
    }
  }
}

TEST_CASE("an IDX array of several megabytes keeps its order") {
  Bytes elements(2'500'000);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    elements[i] = static_cast<std::uint8_t>(i % 251);
  }
  const Folder folder;
  const td::Tensor array = read_idx(folder.write("array.gz", idx(kUInt8, {2500, 1000}, elements)));
  const bool is_same = array.to_vector<std::uint8_t>() == elements;
  CHECK(is_same);
}

TEST_CASE("a file that is not a whole IDX array is refused with the reason") {
  const Folder folder;
  check_refused(folder.path() / "absent", {"absent", "cannot be opened"});
  check_refused(folder.path(), {"cannot be read"});
  for (const std::string name : {"array", "array.gz"}) {
    const auto check = [&](const Bytes& bytes, Parts parts) {
      check_refused(folder.write(name, bytes), parts);
    };
    check({}, {name, "not an IDX file"});
    check({'<', 'h', 't', 'm', 'l', '>'}, {"not an IDX file"});
    check(idx(0x0a, {1}, {0}), {"0x0a", "element type"});
    check({0, 0, kUInt8, 2, 0, 0, 0, 1, 0}, {"header is truncated"});
    check(idx(kInt16, {2, 2}, {0, 1, 0, 2, 0}), {"truncated", "[2, 2]", "needs 4", "there are 2"});
    check(idx(kUInt8, {2}, {1, 2, 3}), {"more data", "[2]"});
  }
}

TEST_CASE("a header's sizes are not believed until the data is there") {
  const Folder folder;
  check_refused(folder.write("huge", idx(kFloat64, {1U << 30, 1U << 20}, {})), {"truncated"});
  check_refused(folder.write("wraps", idx(kUInt8, {1U << 31, 1U << 31, 4}, {})), {"too large"});
}

TEST_CASE("a gzip stream that is cut short or fails its checksum is refused") {
  const Folder folder;
  const fs::path file = folder.write("array.gz", idx(kUInt8, {4}, {1, 2, 3, 4}));
  SECTION("cut short") {
    fs::resize_file(file, fs::file_size(file) - 3);
    check_refused(file, {"gzip", "truncated"});
  }
  SECTION("wrong checksum") {
    std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(-8, std::ios::end)
        << "oops";
    check_refused(file, {"gzip", "damaged"});
  }
}

TEST_CASE("a set is found under the usual names, and scaled by its training images") {
  const std::vector<std::vector<std::string>> namings{
      {"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz", "t10k-images-idx3-ubyte.gz",
       "t10k-labels-idx1-ubyte.gz"},
      {"train-images.idx3-ubyte", "train-labels.idx1-ubyte", "t10k-images.idx3-ubyte",
       "t10k-labels.idx1-ubyte"},
      {"emnist-digits-train-images-idx3-ubyte", "emnist-digits-train-labels-idx1-ubyte.gz",
       "emnist-digits-test-images-idx3-ubyte", "emnist-digits-test-labels-idx1-ubyte"},
      {"Train_Images.idx", "Train_Labels.idx", "test_images.gz", "test_labels"},
  };
  for (const std::vector<std::string>& names : namings) {
    CAPTURE(names);
    const Folder folder;
    folder.write_set(names);
    folder.write("train-labels.csv", {'0', '\n'});
    const Dataset data = load_dataset(folder.path());
    CHECK(data.classes == 3);
    CHECK(data.train.labels.to_vector<int>() == std::vector{2, 0, 1});
    CHECK(data.test.labels.to_vector<int>() == std::vector{1, 2});
    // The training pixels have mean 20 and deviation 10.
    CHECK(data.test.images.shape() == td::Shape{2, 2});
    CHECK(td::allclose(data.test.images, td::tensor({{-2.F, 0.F}, {2.F, 4.F}}), {.atol = 1e-6}));
  }
}

TEST_CASE("an archive beside its unpacked file is one file, but two sets are refused") {
  const Folder folder;
  folder.write_set();
  folder.write("t10k-labels-idx1-ubyte.gz", idx(kUInt8, {2}, {1, 2}));
  CHECK(load_dataset(folder.path()).test.size() == 2);
  check_set_refused("other-train-images-idx3-ubyte", {}, {"other-train-images", "one set"});
}

TEST_CASE("a missing folder or file is named") {
  const Folder folder;
  folder.write_set();
  fs::remove(folder.path() / "t10k-labels-idx1-ubyte");
  td::testing::check_throws<DataError>([&] { return load_dataset(folder.path()); },
                                       {"no file of test labels", "t10k-labels-idx1-ubyte"});
  td::testing::check_throws<DataError>([&] { return load_dataset(folder.path() / "absent"); },
                                       {"absent", "no such folder"});
}

TEST_CASE("files that do not fit together are refused") {
  const std::string images = "t10k-images-idx3-ubyte";
  const std::string labels = "t10k-labels-idx1-ubyte";
  check_set_refused(images, idx(kUInt8, {2}, {1, 2}), {images, "expected images", "[2]"});
  check_set_refused(images, idx(kUInt8, {0, 1, 2}, {}), {images, "[0, 1, 2]"});
  check_set_refused(images, idx(kUInt8, {2, 2, 1}, {1, 2, 3, 4}), {images, "[2, 1]", "[1, 2]"});
  check_set_refused(images, idx(kFloat32, {1, 1}, {0x7f, 0xc0, 0, 0}), {images, "NaN"});
  check_set_refused(labels, idx(kUInt8, {3}, {0, 1, 2}), {labels, "each of 2 images", "[3]"});
}

TEST_CASE("a label that is not a class is refused with its position") {
  const std::string labels = "t10k-labels-idx1-ubyte";
  check_set_refused(labels, idx(kUInt8, {2}, {0, 3}), {labels, "example 1", "label 3", "0 to 2"});
  check_set_refused(labels, idx(kInt8, {2}, {0xff, 0}), {"example 0", "label -1"});
  check_set_refused(labels, idx(kFloat32, {2}, {0, 0, 0, 0, 0x3f, 0xc0, 0, 0}), {"label 1.5"});
  check_set_refused("train-labels-idx1-ubyte", idx(kInt16, {3}, {0, 0, 0x7f, 0xff, 0, 1}),
                    {"example 1", "label 32767"});
}
