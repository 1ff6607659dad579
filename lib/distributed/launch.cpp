#include "distributed/launch.hpp"

#include <array>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include <absl/strings/numbers.h>
#include <dlfcn.h>

#include <tendril/distributed/error.hpp>

#include "base/fail.hpp"
#include "base/module_file.hpp"

namespace tendril::detail::dist {
namespace {

using tendril::dist::WorldError;

/// The environment variables by which a launcher tells a process its place. Either may be null.
struct Launcher {
  const char* size;
  const char* rank;
  /// Whether MPI can find the other processes through it.
  bool serves_mpi;
};

/// One launcher may run inside another, and then its variables count. Those for MPI are innermost.
constexpr std::array<Launcher, 11> kLaunchers{{
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", true},
    {"PMI_SIZE", "PMI_RANK", true},
    {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", true},
    {nullptr, "PMIX_RANK", true},
    {nullptr, "PALS_RANKID", true},
    {nullptr, "ALPS_APP_PE", true},
    {"WORLD_SIZE", "RANK", false},
    {"HOROVOD_SIZE", "HOROVOD_RANK", false},
    {"JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK", false},
    {"FLUX_JOB_SIZE", "FLUX_TASK_RANK", false},
    // A batch script has SLURM_NTASKS too, although it runs once.
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", false},
}};

std::optional<int> number_in(const char* variable) {
  const char* text = variable == nullptr ? nullptr : std::getenv(variable);
  int number = 0;
  return text != nullptr && absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
}

/// What a launcher has said about this process.
struct Launch {
  std::optional<int> size;
  int rank = 0;
  bool serves_mpi = false;
  /// The one that says most.
  const char* variable = "";

  /// Some launchers tell the size only to MPI.
  bool may_have_others() const { return size ? *size > 1 : serves_mpi || rank > 0; }
};

Launch find_launch() {
  for (const Launcher& launcher : kLaunchers) {
    const std::optional<int> size = number_in(launcher.size);
    const std::optional<int> rank = number_in(launcher.rank);
    if (size || (rank && (launcher.serves_mpi || *rank > 0))) {
      return {size, rank.value_or(0), launcher.serves_mpi, size ? launcher.size : launcher.rank};
    }
  }
  return {};
}

/// MPI then knows the other processes, whatever has started them.
bool has_program_started_mpi() {
  int initialised = 0;
  int finalised = 0;
  for (const auto& [name, answer] :
       {std::pair("MPI_Initialized", &initialised), std::pair("MPI_Finalized", &finalised)}) {
    if (const auto ask = reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, name))) {
      ask(answer);
    }
  }
  return initialised != 0 && finalised == 0;
}

/// Null if the module is not `required` and cannot be loaded.
Transport* load_module(bool required) {
  const std::string path = locate_module("libtendril_mpi.so." TENDRIL_VERSION);
  // Global, because some builds of MPI have plug-ins that expect to find its symbols.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr && !required) {
    return nullptr;
  }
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
  return transport;
}

}  // namespace

Connection connect(void (*on_end)()) {
  const Launch launch = find_launch();
  if (!has_program_started_mpi()) {
    if (!launch.may_have_others()) {
      return {};
    }
    if (!launch.serves_mpi) {
      fail<WorldError>("dist::World: by ", launch.variable, " this process is one of several, but ",
                       "MPI cannot reach the others; start them with mpirun or srun --mpi=pmix, ",
                       "or set WORLD_SIZE=1 if each is to run alone");
    }
  }
  Transport* transport = load_module(launch.may_have_others());
  if (transport == nullptr) {
    return {};
  }
  const Place place = transport->start(on_end);
  if (launch.size.value_or(0) > place.size || launch.rank >= place.size) {
    transport->end();
    const std::string started =
        launch.size ? std::to_string(*launch.size) : concatenate("more than ", launch.rank);
    fail<WorldError>("dist::World: the launcher started ", started, " processes, but MPI sees ",
                     place.size, "; use the mpirun of the MPI that Tendril was built with");
  }
  return {transport, place};
}

}  // namespace tendril::detail::dist
