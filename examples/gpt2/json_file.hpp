#pragma once

#include <filesystem>

#include <nlohmann/json.hpp>

#include "fail.hpp"
#include "text.hpp"

namespace gpt2 {

/// Throws unless the file holds one JSON object.
inline nlohmann::json read_json_object(const std::filesystem::path& file) {
  nlohmann::json json;
  try {
    json = nlohmann::json::parse(read_text(file));
  } catch (const nlohmann::json::exception& error) {
    fail(file, " is not JSON: ", error.what());
  }
  if (!json.is_object()) {
    fail(file, " must hold a JSON object, not a value of type ", json.type_name());
  }
  return json;
}

}  // namespace gpt2
