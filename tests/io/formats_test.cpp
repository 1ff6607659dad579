// Files that Python wrote, and damaged ones.

#include <cstdint>
#include <string>
#include <vector>

#include <sys/stat.h>

#include <tendril/core.hpp>
#include <tendril/io.hpp>

#include "io/files.hpp"
#include "support/catch.hpp"

namespace tendril::testing {
namespace {

using namespace std::string_literals;

constexpr DType kDTypes[] = {bool_,  int8,   int16,   int32,    int64,   uint8,  uint16,
                             uint32, uint64, float16, bfloat16, float32, float64};

std::string little_endian(std::uint64_t number, std::size_t bytes) {
  return {reinterpret_cast<const char*>(&number), bytes};
}

std::string npy(const std::string& dictionary, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + little_endian(dictionary.size(), 2) + dictionary + data;
}

std::string npy_of_shape(const std::string& shape, const std::string& data = "") {
  return npy("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}", data);
}

std::string safetensors(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape +
         R"(],"data_offsets":[)" + offsets + "]}";
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(text.find(from) != std::string::npos);
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

struct BadFile {
  std::string content;
  std::string_view cause;
};

void check_refused(const std::string& name, const std::vector<BadFile>& files) {
  const Folder folder;
  for (const BadFile& file : files) {
    const std::string path = folder.write(name, file.content);
    if (name.ends_with(".npy")) {
      check_throws<FileError>([&] { return io::load_npy(path); }, {file.cause, "load_npy", path});
    } else {
      check_throws<FileError>([&] { return io::load(path); }, {file.cause, "io::load", path});
    }
  }
}

TEST_CASE("load_npy reads what NumPy and ml_dtypes write") {
  const io::LoadOptions options{.memory_map = GENERATE(false, true)};
  const auto load = [&](std::string_view name) { return io::load_npy(fixture(name), options); };

  for (const char* name : {"float32.npy", "version_2.npy", "version_3.npy", "appended.npy"}) {
    check_counts(load(name), float32, {2, 3});
  }
  check_counts(load("bfloat16.npy"), bfloat16, {2, 3});
  check_counts(load("void2.npy"), bfloat16, {2, 3});
  check_counts(load("fortran.npy"), int32, {2, 3, 4});
  check_counts(load("big_endian_fortran.npy"), float64, {2, 3, 4});
  check_counts(load("empty.npy"), int16, {2, 0, 3});
  CHECK(load("axes_64.npy").ndim() == 64);
  CHECK(load("scalar.npy").ndim() == 0);
  CHECK(load("scalar.npy").item<double>() == 2.5);

  const Tensor bools = load("odd_bools.npy");
  CHECK(bools.to_vector<int>() == std::vector{0, 1, 1, 1, 1});
  CHECK(all(bools == tensor({false, true, true, true, true})).item<bool>());
}

TEST_CASE("load_npy reads the headers of Python 2 and of other writers") {
  const Folder folder;
  for (const char* dictionary : {"{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }\n",
                                 R"({"shape":(1,2),"fortran_order":True,"descr":"u1"})"}) {
    check_counts(io::load_npy(folder.write("a.npy", npy(dictionary, "\0\1"s))), uint8, {1, 2});
  }
}

TEST_CASE("save_npy writes the bytes that NumPy writes") {
  const Folder folder;
  const auto check = [&](std::string_view name, const Tensor& value) {
    io::save_npy(folder / name, value);
    CHECK(content_of(folder / name) == content_of(fixture(name)));
  };
  check("float32.npy", transpose(tensor({{0, 3}, {1, 4}, {2, 5}}, float32)));
  check("bfloat16.npy", tensor({{0, 1, 2}, {3, 4, 5}}, bfloat16));
  check("scalar.npy", tensor(2.5));
  check("empty.npy", zeros({2, 0, 3}, int16));
  std::vector<int> shape(64, 1);
  shape.back() = 2;
  check("axes_64.npy", reshape(tensor({0, 1}, uint8), shape));
}

TEST_CASE("load reads every dtype from the archives that Python writes") {
  const io::LoadOptions options{.memory_map = GENERATE(false, true)};
  for (const std::string_view name : {"stored.npz", "deflated.npz", "zip64.npz",
                                      "big_endian_fortran.npz", "dtypes.safetensors"}) {
    INFO(name);
    const auto tensors = io::load(fixture(name), options);
    for (const DType dtype : kDTypes) {
      if (dtype != bfloat16 || !name.starts_with("big")) {
        check_counts(tensors.at(std::string(to_string(dtype))), dtype, {2, 3});
      }
    }
  }
  CHECK(content_of(fixture("zip64.npz")).find("PK\6\6") != std::string::npos);
  CHECK(io::load(fixture("no_arrays.npz")).empty());
  check_counts(io::load(fixture("long_header.npz")).at("a"), float32, {2, 3});

  const auto tensors = io::load(fixture("dtypes.safetensors"), options);
  CHECK(tensors.size() == 15);
  CHECK(tree::equal(tensors.at("scalar"), tensor(2.5)));
  check_counts(tensors.at("empty"), float32, {2, 0});
  CHECK(io::load_metadata(fixture("dtypes.safetensors")) ==
        io::Metadata{{"note", "caf\xc3\xa9 \"x\"\n"}});
}

TEST_CASE("a safetensors file may have unaligned data, odd bools and unknown keys") {
  const Folder folder;
  std::string header = R"({"__metadata__":null,"b":{"more":[{"shape":[]},-1.5],"shape":[3],)"
                       R"("data_offsets":[0,3],"dtype":"BOOL"},)" +
                       entry("a", "I64", "2", "3,19") + "}";
  for (int padding = 0; padding < 8; ++padding, header += ' ') {
    const std::string data = "\0\7\xff"s + little_endian(0, 8) + little_endian(1, 8);
    const auto tensors = io::load(folder.write("a.safetensors", safetensors(header, data)),
                                  {.memory_map = padding != 0});
    check_counts(tensors.at("a") * 1, int64, {2});
    CHECK(all(tensors.at("b") == tensor({false, true, true})).item<bool>());
  }
}

TEST_CASE("a safetensors header may have a length that looks like a pickle's signature") {
  std::string header = "{" + entry("a", "U8", "2", "0,2") + "}";
  header.resize(0x0280, ' ');
  check_counts(io::load(Folder().write("a", safetensors(header, "\0\1"s))).at("a"), uint8, {2});
}

TEST_CASE("a file cut short anywhere is an error") {
  const Folder folder;
  for (const std::string name : {"version_2.npy", "numbers.npz", "dtypes.safetensors"}) {
    const std::string whole = content_of(fixture(name));
    std::vector<BadFile> cut;
    for (std::size_t size = 1; size < whole.size(); ++size) {
      cut.push_back({whole.substr(0, size), "truncated"});
    }
    check_refused(name, cut);
  }
}

TEST_CASE("a file of another kind is named for what it is") {
  for (const char* name : {"a.npy", "a.npz", "a.safetensors"}) {
    check_refused(name, {{"", "empty"},
                         {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"},
                         {content_of(fixture("protocol_2.pickle")), "pickle"},
                         {content_of(fixture("protocol_4.pickle")), "pickle"},
                         {"\x1f\x8b\x08\0\0\0\0\0\0\3"s, "gzip"},
                         {"<!DOCTYPE html>", "<!DOCTYPE"}});
  }
  check_refused("a.pt", {{content_of(fixture("torch_layout.zip")), "pickle"},
                         {content_of(fixture("float32.npy")), "load_npy"}});
  check_refused("a.npy", {{content_of(fixture("stored.npz")), "with io::load"}});
}

TEST_CASE("a path that is not a regular file is an error, not a wait") {
  const Folder folder;
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  check_throws<FileError>([&] { return io::load(folder / "pipe"); }, {"pipe", "regular file"});
  check_throws<FileError>([&] { return io::load(folder / ""); }, {"directory"});
  check_throws<FileError>([&] { return io::load(folder / "absent"); }, {"absent", "cannot open"});
  check_throws<FileError>([] { return io::load(fixture("stored.npz") + "\0x"s); }, {"null"});
  check_throws<ValueError>([] { return io::load(static_cast<const char*>(nullptr)); }, {"null"});
}

TEST_CASE("a .npy file that is unsupported or inconsistent is an error that gives the cause") {
  std::string many_axes = "(";
  for (int axis = 0; axis < 65; ++axis) {
    many_axes += "1,";
  }
  check_refused("a.npy", {{content_of(fixture("object.npy")), "object array"},
                          {content_of(fixture("structured.npy")), "structured"},
                          {content_of(fixture("strings.npy")), "strings"},
                          {"\x93NUMPY\4\0\0\0"s, "version 4.0"},
                          {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "limit"},
                          {npy_of_shape("(1,)", "12345"), "takes 4 bytes, and 5 follow"},
                          {npy_of_shape("(1000000, 1000000, 1000)"), "truncated"},
                          {npy_of_shape("(4294967296, 4294967296)"), "overflows"},
                          {npy_of_shape("(0, 4294967296, 4294967296)"), "overflows"},
                          {npy_of_shape("(99999999999999999999,)"), "64 bits"},
                          {npy_of_shape("(-1,)"), "negative"},
                          {npy_of_shape(many_axes + ")", "1234"), "64 axes"},
                          {npy_of_shape("(1.0,)", "1234"), "malformed"},
                          {npy_of_shape("(), 'shape': ()", "1234"), "repeated"},
                          {npy("{'descr': '<f4', 'shape': ()}", "1234"), "lacks"},
                          {npy("{'descr"), "malformed"}});
}

TEST_CASE("a .safetensors file that is unsupported or inconsistent is an error") {
  const auto file = [](const std::string& entries, std::size_t bytes) {
    return safetensors("{" + entries + "}", std::string(bytes, '\0'));
  };
  const std::string a = entry("a", "F32", "1", "0,4");
  check_refused("a.safetensors",
                {{file(entry("a", "F8_E4M3", "1", "0,1"), 1), R"("a": its dtype "F8_E4M3")"},
                 {little_endian(~0ULL, 8) + "{}", "claims 18446744073709551615"},
                 {file(a, 5), "last 1 bytes"},
                 {file(a + "," + a, 4), "\"a\" twice"},
                 {file(a + "," + entry("b", "F32", "1", "0,4"), 4), "overlaps"},
                 {file(entry("a", "F32", "1", "4,8"), 8), "gap"},
                 {file(entry("a", "F32", "1", "4,0"), 4), "backwards"},
                 {file(entry("a", "F32", "2", "0,4"), 4), "takes 8 bytes"},
                 {file(entry("a", "U8", "1000000000000000", "0,1000000000000000"), 4), "truncated"},
                 {file(entry("a", "F32", "4294967296,4294967296", "0,0"), 0), "overflows"},
                 {file(entry("a", "F32", "-1", "0,4"), 4), "malformed"},
                 {file(entry("a", "F32", "1.0", "0,4"), 4), "malformed"},
                 {file(entry("a", "F32", "1", "0,4,4"), 4), "malformed"},
                 {file(R"("a":{"dtype":"F32","data_offsets":[0,4]})", 4), "malformed"},
                 {file(R"("a":3)", 0), "malformed"},
                 {file(R"("__metadata__":{"step":3})", 0), "strings"},
                 {file(R"("a":{"more":)" + std::string(100000, '['), 0), "nested"},
                 {file("\"\xff\":{}", 0), "not valid JSON"},
                 {safetensors("[]"), "not a JSON object"}});
}

TEST_CASE("a .npz file that is unsupported or inconsistent is an error") {
  const std::string stored = content_of(fixture("numbers.npz"));
  const std::string deflated = content_of(fixture("long_header.npz"));
  // Overwrites a field of the first record in the zip directory.
  const auto patched = [](std::string zip, std::size_t offset, const std::string& bytes) {
    return zip.replace(zip.find("PK\1\2") + offset, bytes.size(), bytes);
  };
  constexpr std::size_t kFlags = 8;
  constexpr std::size_t kMethod = 10;
  constexpr std::size_t kChecksum = 16;
  constexpr std::size_t kPackedSize = 20;
  constexpr std::size_t kSize = 24;
  const std::string huge = little_endian(0xf0000000, 4);

  check_refused("a.npz", {{replaced(stored, "\0\0\x80\x3f"s, "\0\0\x80\x40"s), "CRC"},
                          {patched(deflated, kChecksum, "1234"), "CRC"},
                          {replaced(stored, "rate.npy", "step.npy"), "\"step\" twice"},
                          {replaced(stored, "(2,)", "(3,)"), "truncated"},
                          {replaced(stored, "(2,)", "(1,)"), "inconsistent"},
                          {replaced(stored, "NUMPY", "OTHER"), "not a .npy"},
                          {patched(stored, kFlags, "\1"), "encrypted"},
                          {patched(stored, kMethod, "\x0c"), "method, 12"},
                          {patched(stored, kPackedSize, huge + huge), "claim more"},
                          {patched(stored, kSize, huge), "cannot unpack"},
                          {patched(deflated, kSize, huge), "cannot unpack"}});
}

TEST_CASE("complex entries load as NumPy and safetensors wrote them") {
  for (const Tensor& z :
       {io::load_npy(fixture("complex.npy")), io::load(fixture("with_complex.npz")).at("z"),
        io::load(fixture("with_complex.safetensors")).at("z")}) {
    CHECK(z.dtype() == complex64);
    check_counts(real(z), float32, {2});
  }
}

TEST_CASE("an entry that is not supported is undefined, and an error where it is needed") {
  for (const char* name : {"unsupported.npz", "unsupported.safetensors"}) {
    std::map<std::string, Tensor> tensors = io::load(fixture(name));
    check_counts(tensors.at("w"), float32, {2});
    CHECK_FALSE(tensors.at("z").defined());
    check_throws<FileError>([&] { return io::load_into(fixture(name), tensors); },
                            {R"("z": its dtype)", "not supported"});
  }
}

TEST_CASE("a partial load passes over entries that are not supported") {
  for (const char* name : {"unsupported.npz", "unsupported.safetensors"}) {
    std::map<std::string, Tensor> wanted{{"w", ones({2})}};
    CHECK(io::load_into(fixture(name), wanted, {.allow_extra = true}).extra == std::vector{"z"s});
    check_counts(wanted.at("w"), float32, {2});
  }
}

}  // namespace
}  // namespace tendril::testing
