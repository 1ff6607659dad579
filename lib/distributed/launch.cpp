#include "distributed/launch.hpp"

#include <cstdlib>
#include <optional>
#include <string>

#include <absl/strings/numbers.h>
#include <dlfcn.h>

#include <tendril/distributed/error.hpp>

#include "core/fail.hpp"
#include "core/module_file.hpp"

namespace tendril::detail::dist {
namespace {

using tendril::dist::WorldError;

/// The number of processes according to Open MPI's launcher, or to MPICH's and Slurm's PMI.
std::optional<int> launched_size() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    const char* text = std::getenv(name);
    if (int size = 0; text != nullptr && absl::SimpleAtoi(text, &size)) {
      return size;
    }
  }
  return std::nullopt;
}

Transport& load_module() {
  const std::string path = locate_module("libtendril_mpi.so." TENDRIL_VERSION);
  // Global, because some builds of MPI have plug-ins that expect to find its symbols.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    fail<WorldError>("dist::World: this process is one of several, but the MPI module cannot be ",
                     "loaded (", dlerror(),
                     "); build Tendril where MPI is found, with TENDRIL_MPI on");
  }
  const auto open =
      reinterpret_cast<decltype(&tendril_mpi_module)>(dlsym(library, "tendril_mpi_module"));
  Transport* transport = open == nullptr ? nullptr : open(TENDRIL_VERSION);
  if (transport == nullptr) {
    fail<WorldError>("dist::World: ", path, " is not the MPI module of Tendril " TENDRIL_VERSION);
  }
  return *transport;
}

}  // namespace

Connection connect(void (*on_end)()) {
  const std::optional<int> size = launched_size();
  // PMIx gives no size before it is asked.
  if (size ? *size <= 1 : std::getenv("PMIX_RANK") == nullptr) {
    return {};
  }
  Transport& transport = load_module();
  const Place place = transport.start(on_end);
  if (size && *size != place.size) {
    transport.end();
    fail<WorldError>("dist::World: the launcher started ", *size, " processes, but MPI sees ",
                     place.size, "; use the mpirun of the MPI that Tendril was built with");
  }
  return {&transport, place};
}

}  // namespace tendril::detail::dist
