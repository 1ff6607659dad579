// The real NVRTC, on the sources that the emulation has run.

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <tendril/tendril.hpp>

#include "control.hpp"
#include "cuda/compiler.hpp"
#include "cuda/generated_programs.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

using detail::gpu::Compiler;

TEST_CASE("NVRTC compiles generated source to machine code that spills no register") {
  const Compiler compiler(TENDRIL_REAL_NVRTC);
  REQUIRE(compiler.knows(90));
  CHECK_FALSE(compiler.knows(12));
  for (const Generated& program : generated_programs()) {
    static_cast<void>(jit(program.op)(to(program.arguments, cuda())));
  }
  const std::vector<std::string> sources = emulation::compiled_sources();
  CHECK(sources.size() >= generated_programs().size());
  for (const std::string& source : sources) {
    const auto [image, log] = compiler.compile(source, 90);
    INFO(source << log);
    CHECK(image.starts_with("\177ELF"));
    CHECK(absl::StrContains(log, "Function properties for tendril_kernel"));
    CHECK_FALSE(absl::StrContains(absl::StrReplaceAll(log, {{" 0 bytes spill", ""}}), "spill"));
  }
  check_throws<DeviceError>([&] { return compiler.compile("no source", 90); },
                            {"NVRTC_ERROR_COMPILATION", "TENDRIL_NVRTC=off", "error"});
}

}  // namespace tendril::testing
