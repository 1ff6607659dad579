#include "support/exported.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include <dlfcn.h>

#include <tendril/backend.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"

namespace tendril::testing {

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

Exported::Exported(const Binary& f, const Tensor& a, const Tensor& b) : like_(eval_shape(f, a, b)) {
  export_c(folder_ / "code", "step", f, a, b);
  folder_.write("work.c", "#include \"code/step.h\"\nconst long work_bytes = STEP_WORK_BYTES;\n");
  setenv("TENDRIL_TEST_FOLDER", (folder_ / "").c_str(), 1);
  // NOLINTNEXTLINE(bugprone-command-processor)
  REQUIRE(
      std::system("cd \"$TENDRIL_TEST_FOLDER\" && cc -std=c99 -O1 -Wall -Wextra -pedantic -Werror "
                  "-shared -fPIC -Wl,-z,defs code/step.c work.c -lm -o step.so") == 0);
  library_ = dlopen((folder_ / "step.so").c_str(), RTLD_NOW);
  REQUIRE(library_ != nullptr);
}

Exported::~Exported() { dlclose(library_); }

int Exported::call(const void* a, const void* b, void* result) const {
  std::vector<std::byte> work(*static_cast<const long*>(dlsym(library_, "work_bytes")));
  using Function = int (*)(const void*, const void*, void*, void*);
  return reinterpret_cast<Function>(dlsym(library_, "step"))(a, b, result, work.data());
}

Tensor Exported::operator()(const Tensor& a, const Tensor& b) const {
  const Tensor result = backend::allocate(backend::spec_of(like_));
  CHECK(call(backend::data(contiguous(a)), backend::data(contiguous(b)), backend::data(result)) ==
        0);
  return result;
}

std::string Exported::source() const { return contents_of(folder_ / "code/step.c"); }

}  // namespace tendril::testing
