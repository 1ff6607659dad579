#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>

#include <nlohmann/json.hpp>

#include "fail.hpp"

namespace language {

using Json = nlohmann::json;

/// Throws unless the file holds one JSON object.
Json read_json_object(const std::filesystem::path& file);

/// An object of a JSON file. As in transformers, a setting that is absent or null has its default.
/// Each error names the file and the setting.
class Settings {
 public:
  /// `json` must outlive it. `prefix` is its place in the file, such as "rope_scaling.".
  Settings(std::filesystem::path file, const Json& json, std::string prefix = "");
  Settings(std::filesystem::path file, Json&& json, std::string prefix = "") = delete;

  /// Null if it is absent.
  const Json& operator[](const std::string& name) const;

  /// The object of that name, which may be absent.
  Settings section(const std::string& name) const;
  /// An object in the list of that name.
  Settings element(const std::string& name, const Json& object) const;

  // With no default, the setting must be there.
  std::int64_t size(const std::string& name, const Json& otherwise = {}) const;
  double fraction(const std::string& name, const Json& otherwise = {}) const;
  double positive(const std::string& name, const Json& otherwise = {}) const;
  std::string text(const std::string& name) const;
  bool flag(const std::string& name, bool otherwise) const;
  const Json& list(const std::string& name) const;

  /// The setting, unless it is none of `supported`. The first of those is the default.
  Json one_of(const std::string& name, std::initializer_list<Json> supported) const;

  template <class... Parts>
  [[noreturn]] void refuse(const std::string& name, const Parts&... reason) const {
    constexpr std::size_t kMostShown = 200;
    fail(file_, ": ", prefix_, name, " is ",
         (*this)[name].dump(-1, ' ', true).substr(0, kMostShown), ", but ", reason...);
  }

 private:
  Json get(const std::string& name, const Json& otherwise) const;

  std::filesystem::path file_;
  const Json* json_;
  std::string prefix_;
};

}  // namespace language
