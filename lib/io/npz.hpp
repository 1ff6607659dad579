#pragma once

// A .npz file is a zip archive of .npy files.

#include <memory>
#include <string>
#include <string_view>

#include <zip.h>

namespace tendril::io::detail {

inline constexpr std::string_view kMemberSuffix = ".npy";

/// The array of bytes that holds the metadata as JSON. It is an array so that Python code which
/// goes through all the members meets nothing else.
inline constexpr std::string_view kMetadataArray = "__tendril_metadata__";

/// The mark follows this in the archive's comment, so that NumPy sees no array but the user's.
inline constexpr std::string_view kMarkComment = "tendril.layout=";

struct ReleaseZip {
  void operator()(zip_t* zip) const { zip_discard(zip); }
  void operator()(zip_file_t* member) const { zip_fclose(member); }
};

using Zip = std::unique_ptr<zip_t, ReleaseZip>;

/// The text for an error code that libzip gave when it could not open a file.
inline std::string describe_zip_error(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> cleanup(&error, zip_error_fini);
  return zip_error_strerror(&error);
}

}  // namespace tendril::io::detail
