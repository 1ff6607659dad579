#include "cpu/linalg/blas.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <absl/strings/numbers.h>
#include <dlfcn.h>
#include <omp.h>
#include <unistd.h>

#include <tendril/error.hpp>
#include <tendril/runtime.hpp>

#include "base/fail.hpp"
#include "base/memory_limits.hpp"
#include "base/out_of_memory.hpp"

namespace tendril::detail::cpu {
namespace {

constexpr bool kIsOpenBlas =
    std::string_view(TENDRIL_BLAS_FILE).find("openblas") != std::string_view::npos;

// The largest buffer of any processor, and room for the library's code or for what a call mallocs.
constexpr std::size_t kBufferBytes = 128 << 20;
constexpr std::size_t kCodeBytes = 48 << 20;
constexpr std::size_t kCallBytes = 8 << 20;

void require_room(std::size_t bytes) {
  if (can_map(bytes)) {
    return;
  }
  release_cached_memory();
  if (!can_map(bytes)) {
    throw OutOfMemory(static_cast<double>(bytes),
                      "for linalg, OpenBLAS maps 128 MiB for each thread and 128 MiB more; raise "
                      "the cap on address space, or lower OMP_NUM_THREADS");
  }
}

/// The most threads that OpenBLAS starts with.
int first_team() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const auto processors = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
  int asked = 0;
  const bool is_asked = text != nullptr && absl::SimpleAtoi(text, &asked) && asked > 0;
  return is_asked ? std::min(asked, processors) : processors;
}

/// The file that Tendril was built with, or else one of its name where the dynamic linker searches.
void* open_library(const std::filesystem::path& built_with) {
  std::error_code ignored;
  const std::string file = exists(built_with, ignored) ? built_with : built_with.filename();
  if (void* loaded = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    return loaded;
  }
  require_room(kCodeBytes + (kIsOpenBlas ? first_team() * kBufferBytes : 0));
  void* library = dlopen(file.c_str(), RTLD_LAZY);
  if (library == nullptr) {
    fail<Error>("linalg and large matrix products need ", built_with.string(),
                ", which cannot be loaded (", dlerror(),
                "); install it, or add its folder to LD_LIBRARY_PATH");
  }
  return library;
}

/// Null if the library has no such function.
template <class Function>
void look_up(Function*& function, void* library, const std::string& name) {
  function = reinterpret_cast<Function*>(dlsym(library, name.c_str()));
}

template <LapackElement T>
Routines<T> routines_in(void* blas, void* lapack) {
  const auto require = [](auto*& routine, void* library, const std::string& name) {
    look_up(routine, library, name);
    if (routine == nullptr) {
      fail<Error>("the BLAS or LAPACK has no ", name, "; build Tendril with OpenBLAS");
    }
  };
  const std::string letter = std::string(1, "sdcz"[index_of(dtype_of<T>) - index_of(float32)]);
  Routines<T> found{};
  if constexpr (!ComplexNumber<T>) {
    require(found.gemm, blas, "cblas_" + letter + "gemm");
  }
  // OpenBLAS's own getrf is a little faster, but gives NaN after a subnormal pivot.
  require(found.getrf, lapack, letter + "getrf2_");
  require(found.getrs, lapack, letter + "getrs_");
  require(found.trsm, lapack, letter + "trsm_");
  require(found.potrf, lapack, letter + "potrf_");
  require(found.geqrf, lapack, letter + "geqrf_");
  require(found.orgqr, lapack, letter + (ComplexNumber<T> ? "ungqr_" : "orgqr_"));
  require(found.syevd, lapack, letter + (ComplexNumber<T> ? "heevd_" : "syevd_"));
  require(found.geev, lapack, letter + "geev_");
  require(found.gesdd, lapack, letter + "gesdd_");
  return found;
}

/// See Note [OpenBLAS's buffers]. For another library it does nothing.
class Buffers {
 public:
  explicit Buffers(void* library) {
    const char* (*describe)() = nullptr;
    look_up(describe, library, "openblas_get_config");
    look_up(team_, library, "openblas_get_num_threads");
    look_up(take_, library, "blas_memory_alloc");
    look_up(give_, library, "blas_memory_free");
    if (describe != nullptr && team_ != nullptr && take_ != nullptr && give_ != nullptr) {
      constexpr std::string_view kLabel = "MAX_THREADS=";
      const std::string_view text = describe();
      const std::size_t at = text.find(kLabel);
      most_threads_ = 1;
      if (at != std::string_view::npos) {
        std::from_chars(text.data() + at + kLabel.size(), text.data() + text.size(), most_threads_);
      }
      largest_team_ = team_();
    }
  }

  /// Sees to it that so many calls at once, with teams of `threads`, map nothing.
  void provide(int callers, int threads) {
    // The library has places for twice as many buffers as threads.
    threads = std::min(threads, most_threads_);
    callers = std::min(callers, most_threads_);
    if (callers <= most_callers_ && threads <= largest_team_) {
      return;
    }
    const std::scoped_lock lock(mutex_);
    // The other threads of a parallel region are about to ask too.
    callers = std::min(std::max(callers, omp_get_num_threads()), most_threads_);
    if (callers > most_callers_ || threads > largest_team_) {
      callers = std::max(callers, most_callers_.load());
      threads = std::max(threads, largest_team_.load());
      hold_at_once(callers + threads - team_());
      most_callers_ = callers;
      largest_team_ = threads;
    }
  }

 private:
  void hold_at_once(int count) const {
    std::vector<std::unique_ptr<void, void (*)(void*)>> held;
    while (std::ssize(held) < count) {
      require_room(kBufferBytes + kCallBytes);
      held.emplace_back(take_(0), give_);
    }
  }

  int (*team_)() = nullptr;
  void* (*take_)(int) = nullptr;
  void (*give_)(void*) = nullptr;
  int most_threads_ = 0;

  std::mutex mutex_;
  std::atomic<int> most_callers_ = 0;
  std::atomic<int> largest_team_ = 0;
};

struct Library {
  void* blas = open_library(TENDRIL_BLAS_FILE);
  void* lapack = open_library(TENDRIL_LAPACK_FILE);
  std::tuple<Routines<float>, Routines<double>, Routines<std::complex<float>>,
             Routines<std::complex<double>>>
      routines{routines_in<float>(blas, lapack), routines_in<double>(blas, lapack),
               routines_in<std::complex<float>>(blas, lapack),
               routines_in<std::complex<double>>(blas, lapack)};
  Buffers buffers{blas};
};

/// Never destroyed, so that it works while the program exits. A failed load is tried again.
Library& library() {
  static auto* const instance = new Library;
  return *instance;
}

constinit std::atomic<int> reserved_callers = 0;

}  // namespace

template <LapackElement T>
const Routines<T>& routines() {
  return std::get<Routines<T>>(library().routines);
}

template const Routines<float>& routines();
template const Routines<double>& routines();
template const Routines<std::complex<float>>& routines();
template const Routines<std::complex<double>>& routines();

BlasReservation::BlasReservation(int callers, int threads) : callers_(callers) {
  Buffers& buffers = library().buffers;
  try {
    buffers.provide(reserved_callers += callers, threads);
  } catch (...) {
    reserved_callers -= callers;
    throw;
  }
}

BlasReservation::~BlasReservation() { reserved_callers -= callers_; }

}  // namespace tendril::detail::cpu
