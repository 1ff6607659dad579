#include "io/json_header.hpp"

#include <set>

#include <nlohmann/json.hpp>

#include "base/array_view.hpp"
#include "io/errors.hpp"

namespace tendril::io::detail {
namespace {

using Json = nlohmann::json;

/// Takes the parser's events. A document tree would hide repeated keys, and could take fifty times
/// the memory of a damaged header before anything was checked.
class HeaderReader {
 public:
  enum class Place { kOutside, kNames, kMetadata, kEntry, kShape, kOffsets, kUnknownKey };

  /// With `kNames`, the text is the metadata alone.
  explicit HeaderReader(Place start)
      : place_(start), name_(start == Place::kNames ? kMetadataKey : "") {}

  JsonHeader parse(std::string_view text) && {
    Json::sax_parse(text.begin(), text.end(), this);
    return std::move(header_);
  }

  bool start_object(std::size_t /*size*/) {
    if (place_ == Place::kOutside) {
      place_ = Place::kNames;
    } else if (place_ == Place::kNames) {
      place_ = name_ == kMetadataKey ? Place::kMetadata : Place::kEntry;
      entry_ = {};
    } else {
      open_unknown();
    }
    return true;
  }

  bool end_object() {
    if (place_ == Place::kEntry) {
      finish_entry();
    }
    return close(Place::kNames);
  }

  bool start_array(std::size_t /*size*/) {
    if (place_ == Place::kEntry && key_ == "shape") {
      place_ = Place::kShape;
    } else if (place_ == Place::kEntry && key_ == "data_offsets") {
      place_ = Place::kOffsets;
    } else {
      open_unknown();
    }
    return true;
  }

  bool end_array() { return close(Place::kEntry); }

  bool key(std::string& text) {
    bool is_new = true;
    if (place_ == Place::kNames) {
      name_ = text;
      is_new = names_.insert(text).second;
    } else if (place_ == Place::kMetadata) {
      key_ = text;
      is_new = !header_.metadata.contains(text);
    } else if (place_ == Place::kEntry) {
      key_ = text;
      is_new = !is_known_key() || entry_.keys.insert(text).second;
    }
    if (!is_new) {
      fail<FileError>("its header has the name ", quote(text), " twice");
    }
    return true;
  }

  bool string(std::string& text) {
    if (place_ == Place::kMetadata) {
      header_.metadata.emplace(key_, std::move(text));
    } else if (place_ == Place::kEntry && key_ == "dtype") {
      entry_.dtype = std::move(text);
    } else {
      return skip();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) {
    if (place_ == Place::kShape && number <= INT64_MAX &&
        entry_.shape.size() < tendril::detail::cpu::kMaxRank) {
      entry_.shape.push_back(number);
    } else if (place_ == Place::kOffsets && entry_.offsets.size() < 2) {
      entry_.offsets.push_back(number);
    } else {
      return skip();
    }
    return true;
  }

  bool null() const { return (place_ == Place::kNames && name_ == kMetadataKey) || skip(); }
  bool boolean(bool /*value*/) const { return skip(); }
  bool number_integer(std::int64_t /*number*/) const { return skip(); }
  bool number_float(double /*number*/, const std::string& /*text*/) const { return skip(); }
  bool binary(Json::binary_t& /*bytes*/) const { return skip(); }

  static bool parse_error(std::size_t position, const std::string& token,
                          const Json::exception& /*error*/) {
    fail<FileError>(
        "its header is not valid JSON at byte ", position, ", near ",
        quote(std::string_view(token).substr(token.size() > 20 ? token.size() - 20 : 0)));
  }

 private:
  struct PartialEntry {
    std::set<std::string> keys;
    std::string dtype;
    Shape shape;
    std::vector<std::uint64_t> offsets;
  };

  bool is_known_key() const { return key_ == "dtype" || key_ == "shape" || key_ == "data_offsets"; }

  [[noreturn]] void fail_on_entry() const {
    fail<FileError>("entry ", quote(name_),
                    ": its header is malformed: it needs a dtype, a shape of up to ",
                    tendril::detail::cpu::kMaxRank,
                    " whole numbers that are not negative, and two data_offsets");
  }

  /// Passes over a value under a key that this reader does not know, as the safetensors library
  /// does. Anywhere else the value is out of place.
  bool skip() const {
    if (place_ == Place::kUnknownKey || (place_ == Place::kEntry && !is_known_key())) {
      return true;
    }
    if (place_ == Place::kOutside) {
      fail<FileError>("its header is not a JSON object");
    }
    if (name_ == kMetadataKey) {
      fail<FileError>("its metadata is not a JSON object of strings");
    }
    fail_on_entry();
  }

  void open_unknown() {
    constexpr int kMaxDepth = 64;
    skip();
    place_ = Place::kUnknownKey;
    if (++unknown_depth_ > kMaxDepth) {
      fail<FileError>("its header is nested more than ", kMaxDepth, " levels deep");
    }
  }

  bool close(Place outer) {
    if (place_ != Place::kUnknownKey) {
      place_ = outer;
    } else if (--unknown_depth_ == 0) {
      place_ = Place::kEntry;
    }
    return true;
  }

  void finish_entry() {
    if (entry_.keys.size() != 3 || entry_.offsets.size() != 2) {
      fail_on_entry();
    }
    header_.entries.push_back({name_, std::move(entry_.dtype), std::move(entry_.shape),
                               entry_.offsets[0], entry_.offsets[1]});
  }

  Place place_;
  int unknown_depth_ = 0;
  std::string name_;
  std::string key_;
  PartialEntry entry_;
  std::set<std::string> names_;
  JsonHeader header_;
};

std::string dump(const Json& object) {
  std::string text = object.dump();
  check_json_size(text.size());
  return text;
}

}  // namespace

JsonHeader parse_json_header(std::string_view text) {
  return HeaderReader(HeaderReader::Place::kOutside).parse(text);
}

Metadata parse_json_metadata(std::string_view text) {
  return HeaderReader(HeaderReader::Place::kNames).parse(text).metadata;
}

std::string format_json_header(const JsonHeader& header) {
  Json object = Json::object();
  if (!header.metadata.empty()) {
    object[std::string(kMetadataKey)] = header.metadata;
  }
  for (const JsonHeader::Entry& entry : header.entries) {
    Json& fields = object[entry.name];
    fields["dtype"] = entry.dtype;
    fields["shape"] = Json::array_t(entry.shape.begin(), entry.shape.end());
    fields["data_offsets"] = Json::array_t{entry.begin, entry.end};
  }
  return dump(object);
}

std::string format_json_metadata(const Metadata& metadata) { return dump(metadata); }

bool is_utf8(const std::string& text) {
  try {
    return !Json(text).dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

void check_json_size(std::uint64_t bytes) {
  if (bytes > kMaxJsonBytes) {
    fail<FileError>("its header has ", bytes, " bytes, and the limit is ", kMaxJsonBytes);
  }
}

}  // namespace tendril::io::detail
