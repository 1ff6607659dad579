// Like Python after it has imported a large framework, this host has OpenMP and no static TLS left.
// Its arguments are a library that takes some, and the plug-in.

#include <cstdio>
#include <filesystem>
#include <string>

#include <dlfcn.h>
#include <omp.h>

namespace {

bool use_up_static_tls(const std::string& library) {
  for (int i = 0; i < 10'000; ++i) {
    const std::string copy = library + "." + std::to_string(i);
    std::filesystem::copy_file(library, copy, std::filesystem::copy_options::overwrite_existing);
    const bool is_open = dlopen(copy.c_str(), RTLD_NOW) != nullptr;
    std::filesystem::remove(copy);
    if (!is_open) {
      return std::string(dlerror()).find("static TLS") != std::string::npos;
    }
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  omp_set_num_threads(2);
  // PyTorch loads GNU's runtime, which takes static TLS itself. Debian's oneDNN and OpenBLAS need
  // it even where clang has linked this program with LLVM's.
  dlopen("libgomp.so.1", RTLD_NOW);
  if (argc != 3 || !use_up_static_tls(argv[1])) {
    std::puts("the host could not use up its static TLS");
    return 1;
  }
  void* plugin = dlopen(argv[2], RTLD_NOW);
  if (plugin == nullptr) {
    std::puts(dlerror());
    return 1;
  }
  return reinterpret_cast<bool (*)()>(dlsym(plugin, "plugin_works"))() ? 0 : 1;
}
