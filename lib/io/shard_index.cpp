#include "io/shard_index.hpp"

#include <filesystem>

#include <nlohmann/json.hpp>

#include "io/errors.hpp"
#include "io/json_header.hpp"

namespace tendril::io::detail {
namespace {

using Json = nlohmann::json;

Json parse(const std::string& text) {
  // A document takes many times the memory of its text, so all but the weight map is dropped.
  const auto is_wanted = [](int depth, Json::parse_event_t event, const Json& value) {
    constexpr int kMaxDepth = 64;
    if (depth > kMaxDepth) {
      fail<FileError>("it is nested more than ", kMaxDepth, " levels deep");
    }
    return depth != 1 || event != Json::parse_event_t::key || value == "weight_map";
  };
  try {
    return Json::parse(text, is_wanted);
  } catch (const Json::exception& error) {
    fail<FileError>("it starts as the index of a sharded checkpoint does, but is not valid JSON: ",
                    quote(error.what()));
  }
}

std::string shard_path(const std::string& name, const Json& shard) {
  const auto* text = shard.get_ptr<const std::string*>();
  if (text == nullptr || text->empty() || text->find('\0') != std::string::npos) {
    fail<FileError>("its weight_map does not give ", quote(name), " the name of a file");
  }
  const std::filesystem::path path = std::filesystem::path(*text).lexically_normal();
  if (path.is_absolute() || *path.begin() == "..") {
    fail<FileError>(
        "the shard ", quote(*text),
        " is outside the folder of the index; move it there, or put a link to it there");
  }
  return path.string();
}

}  // namespace

ShardIndex read_shard_index(const InputFile& file) {
  check_json_size(file.size());
  const Json document = parse(file.read_up_to(0, file.size()));
  const auto weights = document.find("weight_map");
  if (weights == document.end() || !weights->is_object()) {
    fail<FileError>(
        "it is JSON with no \"weight_map\" object, so it is not the index of a sharded checkpoint");
  }
  ShardIndex index;
  for (const auto& [name, shard] : weights->items()) {
    index.emplace(name, shard_path(name, shard));
  }
  return index;
}

}  // namespace tendril::io::detail
