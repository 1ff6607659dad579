// Checkpoints that are split over several files.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/io.hpp>

#include "io/files.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Tensors = std::map<std::string, Tensor>;

struct Model {
  Tensor a = zeros({2});
  Tensor b = zeros({1});
};

/// Writes two shards, and an index with this text. Returns the path of the index.
std::string write_checkpoint(const Folder& folder, const std::string& index) {
  io::save(folder / "1.safetensors", Tensors{{"a", tensor({1.F, 2.F})}},
           {.metadata = {{"k", "v"}}});
  io::save(folder / "2.safetensors", Tensors{{"b", tensor({3.F})}});
  return folder.write("model.safetensors.index.json", index);
}

std::string index_with(const std::string& shard) {
  return R"({"metadata": {"total_size": 12}, "weight_map": {"a": "1.safetensors", "b": )" + shard +
         "}}";
}

TEST_CASE("an index is loaded as one file with the entries of all its shards") {
  const std::string start = GENERATE(""s, "\xef\xbb\xbf"s, "\r\n        "s);
  const Folder folder;
  const std::string path = write_checkpoint(folder, start + index_with(R"("./2.safetensors")"));
  const Tensors tensors = io::load(path, {.memory_map = true});
  expect_values(concat({tensors.at("a"), tensors.at("b")}), {3}, {1, 2, 3});
  Model model;
  io::load_into(path, model);
  expect_values(concat({model.a, model.b}), {3}, {1, 2, 3});
  CHECK(io::load_metadata(path) == io::Metadata{{"k", "v"}});
}

TEST_CASE("shards are found beside a link to an index, as in a cache of downloads") {
  const Folder blobs;
  const Folder snapshot;
  fs::create_symlink(write_checkpoint(blobs, index_with(R"("b.bin")")), snapshot / "index.json");
  fs::create_symlink(blobs / "1.safetensors", snapshot / "1.safetensors");
  fs::create_symlink(blobs / "2.safetensors", snapshot / "b.bin");
  expect_values(io::load(snapshot / "index.json").at("b"), {1}, {3});
}

TEST_CASE("an index that is damaged, or that its shards contradict, is refused") {
  const Folder folder;
  const std::map<std::string, std::string> causes{
      {index_with(R"("3.safetensors")"), R"(shard "3.safetensors": cannot open)"},
      {index_with(R"("1.safetensors")"), R"(puts "b" in "1.safetensors")"},
      {index_with(R"("model.safetensors.index.json")"), "it is an index"},
      {index_with(R"("more/../../2.safetensors")"), "outside the folder"},
      {index_with('"' + folder / "2.safetensors" + '"'), "outside the folder"},
      {index_with("2"), "the name of a file"},
      {index_with(""), "not valid JSON"},
      {index_with(std::string(100, '[')), "nested"},
      {R"({"architectures": []})", "weight_map"}};
  for (const auto& [index, cause] : causes) {
    const std::string path = write_checkpoint(folder, index);
    check_throws<FileError>([&] { return io::load(path); }, {path, cause});
  }
}

}  // namespace
}  // namespace tendril::testing
