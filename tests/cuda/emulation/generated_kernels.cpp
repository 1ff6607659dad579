// Stand-ins for NVRTC and for the driver's modules. The host's compiler turns the very text that
// NVRTC would get into a shared object, and a "cubin" is the path of that.

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <cuda.h>
#include <cuda_fp16.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control.hpp"
#include "machine.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
struct _nvrtcProgram {
  std::string source;
  std::string log{};
  std::string object{};
};

/// A module is its only kernel.
struct CUfunc_st {
  void (*call)(void* const* arguments);
  int parameters;
  int device;
};

namespace {

/// What CUDA's language has built in. It includes no header, which would take most of the time.
constexpr std::string_view kPrelude = R"(
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
struct dim3 { unsigned x; };
struct Builtins {
  const dim3 *thread, *block;
  void (*barrier)();
  float (*widen)(unsigned short);
  unsigned short (*narrow)(float);
} builtins;
#define threadIdx (*builtins.thread)
#define blockIdx (*builtins.block)
#define __syncthreads builtins.barrier
#define from_float16 builtins.widen
#define to_float16 builtins.narrow
#define BOTH(name, ...) extern "C" float name##f(__VA_ARGS__(float)); \
  extern "C" double name(__VA_ARGS__(double));
#define ONE(T) T
#define TWO(T) T, T
#define THREE(T) T, T, T
BOTH(sqrt, ONE) BOTH(floor, ONE) BOTH(nearbyint, ONE) BOTH(fabs, ONE) BOTH(sin, ONE) BOTH(cos, ONE)
BOTH(tan, ONE) BOTH(lgamma, ONE) BOTH(pow, TWO) BOTH(fmod, TWO) BOTH(fma, THREE)
#define isnan __builtin_isnan
#define CAST(name, To, From) static inline To name(From x) { return __builtin_bit_cast(To, x); }
CAST(__float_as_uint, unsigned, float) CAST(__uint_as_float, float, unsigned)
CAST(__double_as_longlong, long long, double) CAST(__longlong_as_double, double, long long)
static inline int atomicCAS(int* at, int expected, int value) {
  const int old = *at;
  *at = old == expected ? value : old;
  return old;
}
)";

constexpr std::string_view kPostlude = R"(
template <int... I> struct Indices {};
template <int N, int... I> struct Count : Count<N - 1, N - 1, I...> {};
template <int... I> struct Count<0, I...> { using Type = Indices<I...>; };
template <class... P> constexpr int count_of(void (*)(P...)) { return sizeof...(P); }
template <class... P, int... I> void apply(void (*f)(P...), void* const* all, Indices<I...>) {
  f((P)all[I]...);
}
extern "C" const int parameters = count_of(tendril_kernel);
extern "C" void call(void* const* all) { apply(tendril_kernel, all, Count<parameters>::Type()); }
)";

/// As in the prelude.
struct Builtins {
  const dim3* thread;
  const dim3* block;
  void (*barrier)();
  float (*widen)(unsigned short);
  unsigned short (*narrow)(float);
};

struct Sources {
  std::mutex mutex;
  std::vector<std::string> all;
};

Sources& sources = *new Sources;

/// Gives whether the compiler succeeded. What it says goes to the file `log`.
bool compile_on_host(const std::string& source, const std::string& object, const std::string& log) {
  std::vector<const char*> words{TENDRIL_HOST_COMPILER,
                                 "-std=c++20",
                                 "-w",
                                 "-pipe",
                                 "-shared",
                                 "-fPIC",
                                 "-nostdlib",
                                 "-ffp-contract=off",
                                 "-fno-exceptions",
#if defined(TENDRIL_EMULATION_IS_SANITIZED) && !defined(__clang__)
                                 "-fsanitize=kernel-address",
                                 "--param=asan-stack=0",
                                 "--param=asan-globals=0",
                                 "-fno-sanitize-recover=all",
#endif
                                 source.c_str(),
                                 "-o",
                                 object.c_str(),
                                 nullptr};
  const char* path = std::getenv("PATH");
  const std::string search = std::string("PATH=") + (path != nullptr ? path : "/usr/bin:/bin");
  const std::array<const char*, 2> environment{search.c_str(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  int status = posix_spawn(&child, words[0], &actions, nullptr, const_cast<char**>(words.data()),
                           const_cast<char**>(environment.data()));
  posix_spawn_file_actions_destroy(&actions);
  return status == 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

std::vector<std::string> emulation::compiled_sources() {
  const std::scoped_lock lock(sources.mutex);
  return sources.all;
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult result) {
  return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION"
                                           : "NVRTC_ERROR_INVALID_OPTION";
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  *architectures = 90;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*header_count*/, const char* const* /*headers*/,
                               const char* const* /*header_names*/) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete std::exchange(*program, nullptr);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count,
                                const char* const* options) {
  // Only a real architecture gives a cubin.
  if (option_count < 1 || std::string_view(options[0]) != "--gpu-architecture=sm_90") {
    return NVRTC_ERROR_INVALID_OPTION;
  }
  std::size_t number = 0;
  {
    const std::scoped_lock lock(sources.mutex);
    number = sources.all.size();
    sources.all.push_back(program->source);
  }
  std::string folder = std::filesystem::temp_directory_path() / "tendril-kernel-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    program->log = "no temporary folder could be made";
    return NVRTC_ERROR_COMPILATION;
  }
  std::ofstream(folder + "/kernel.cpp") << kPrelude << program->source << kPostlude;
  // The dynamic linker would take a second file of the same name for the first.
  program->object = folder + "/kernel" + std::to_string(number) + ".so";
  if (compile_on_host(folder + "/kernel.cpp", program->object, folder + "/log")) {
    return NVRTC_SUCCESS;
  }
  program->log = (std::ostringstream() << std::ifstream(folder + "/log").rdbuf()).str();
  std::filesystem::remove_all(folder);
  return NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* bytes) {
  *bytes = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* bytes) {
  *bytes = program->object.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  std::memcpy(image, program->object.c_str(), program->object.size() + 1);
  return NVRTC_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = std::array{"CUDA_SUCCESS", "CUDA_ERROR_INVALID_VALUE", "CUDA_ERROR_INVALID_IMAGE",
                     "CUDA_ERROR_NOT_FOUND"}[error];
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const std::filesystem::path object = static_cast<const char*>(image);
  void* library = dlopen(object.c_str(), RTLD_NOW | RTLD_LOCAL);
  std::filesystem::remove_all(object.parent_path());
  *module = static_cast<CUmodule>(library);
  return library != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  if (dlsym(module, name) == nullptr) {
    return CUDA_ERROR_NOT_FOUND;
  }
  *static_cast<Builtins*>(dlsym(module, "builtins")) = {
      &threadIdx, &blockIdx, __syncthreads,
      [](unsigned short bits) { return __half2float({bits}); },
      [](float value) { return __float2half_rn(value).bits; }};
  *function = new CUfunc_st{reinterpret_cast<void (*)(void* const*)>(dlsym(module, "call")),
                            *static_cast<const int*>(dlsym(module, "parameters")),
                            emulation::device_of_thread()};
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  // The kernel, and then its arguments, which the driver copies before it returns.
  std::vector<void*> bound{function};
  for (int i = 0; i < function->parameters; ++i) {
    bound.push_back(*static_cast<void**>(parameters[i]));
  }
  const auto call = [](const void* copy) {
    const auto* words = static_cast<void* const*>(copy);
    static_cast<CUfunction>(words[0])->call(words + 1);
  };
  const bool is_valid = grid_y * grid_z * block_y * block_z == 1 && extra == nullptr &&
                        function->parameters * sizeof(void*) <= 4096 &&
                        function->device == emulation::device_of_thread();
  return is_valid && emulation::launch({dim3(grid_x), dim3(block_x), shared_bytes, stream},
                                       {function, call, static_cast<const void*>(bound.data()),
                                        bound.size() * sizeof(void*)}) == cudaSuccess
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}
