#include "settings.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "text.hpp"

namespace language {

Json read_json_object(const std::filesystem::path& file) {
  Json json;
  try {
    json = Json::parse(read_text(file));
  } catch (const Json::exception& error) {
    fail(file, " is not JSON: ", error.what());
  }
  if (!json.is_object()) {
    fail(file, " must hold a JSON object, not a value of type ", json.type_name());
  }
  return json;
}

Settings::Settings(std::filesystem::path file, const Json& json, std::string prefix)
    : file_(std::move(file)), json_(&json), prefix_(std::move(prefix)) {}

const Json& Settings::operator[](const std::string& name) const {
  static const Json null;
  const auto found = json_->find(name);
  return found == json_->end() ? null : *found;
}

Json Settings::get(const std::string& name, const Json& otherwise) const {
  return (*this)[name].is_null() ? otherwise : (*this)[name];
}

Settings Settings::section(const std::string& name) const { return element(name, (*this)[name]); }

Settings Settings::element(const std::string& name, const Json& object) const {
  if (!object.is_object() && !object.is_null()) {
    refuse(name, "an object is needed there");
  }
  return {file_, object, prefix_ + name + "."};
}

std::int64_t Settings::size(const std::string& name, const Json& otherwise) const {
  const Json value = get(name, otherwise);
  if (!value.is_number_integer() || value < 1 || value > std::numeric_limits<int>::max()) {
    refuse(name, "must be a positive 32-bit integer");
  }
  return value.get<std::int64_t>();
}

double Settings::fraction(const std::string& name, const Json& otherwise) const {
  const Json value = get(name, otherwise);
  if (!value.is_number() || value < 0 || value > 1) {
    refuse(name, "must be from 0 to 1");
  }
  return value.get<double>();
}

double Settings::positive(const std::string& name, const Json& otherwise) const {
  const Json value = get(name, otherwise);
  if (!value.is_number() || value <= 0) {
    refuse(name, "must be a positive number");
  }
  return value.get<double>();
}

std::string Settings::text(const std::string& name) const {
  if (!(*this)[name].is_string()) {
    refuse(name, "must be a string");
  }
  return (*this)[name];
}

bool Settings::flag(const std::string& name, bool otherwise) const {
  return one_of(name, {otherwise, !otherwise});
}

const Json& Settings::list(const std::string& name) const {
  if (!(*this)[name].is_array() && !(*this)[name].is_null()) {
    refuse(name, "must be a list");
  }
  return (*this)[name];
}

Json Settings::one_of(const std::string& name, std::initializer_list<Json> supported) const {
  Json value = get(name, *supported.begin());
  if (std::ranges::find(supported, value) == supported.end()) {
    std::string choices;
    for (const Json& choice : supported) {
      choices.append(choices.empty() ? "" : " or ").append(choice.dump());
    }
    refuse(name, "this program implements only ", choices);
  }
  return value;
}

}  // namespace language
