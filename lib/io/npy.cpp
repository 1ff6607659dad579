#include <tendril/io.hpp>

#include "core/tracer.hpp"
#include "io/errors.hpp"
#include "io/format.hpp"
#include "io/npy_header.hpp"
#include "io/replacement.hpp"

namespace tendril::io {

void save_npy(const FilePath& path, const Tensor& tensor) {
  const Tensor& array = tendril::detail::concrete("io::save_npy", tensor);
  detail::in_file("io::save_npy", path, [&] {
    detail::Replacement file(path.string());
    file.append(detail::format_npy_header(array.dtype(), array.shape()));
    file.append(detail::ElementBytes(array).get());
    file.commit();
  });
}

Tensor load_npy(const FilePath& path, const LoadOptions& options) {
  return detail::in_file("io::load_npy", path, [&] {
    detail::InputFile file(path.string());
    if (detail::format_of(file) != detail::Format::kNpy) {
      throw FileError("it is not a .npy file; read .npz and .safetensors files with io::load");
    }
    std::uint64_t position = 0;
    const auto header = detail::read_npy_header(file.size(), [&](void* to, std::size_t bytes) {
      file.read(position, to, bytes);
      position += bytes;
    });
    // NumPy can append arrays to one file, and then loads the first.
    if (file.read_up_to(header.end, detail::kNpyMagic.size()) != detail::kNpyMagic) {
      detail::require_nothing_after(header, file.size());
    }
    return detail::read_array(header.array, file, header.begin, options.memory_map);
  });
}

}  // namespace tendril::io
