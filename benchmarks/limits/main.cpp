// Prints what this machine can do at best: float32 operations a second in fused multiply-adds, and
// bytes a second when it reads or copies as much memory as the argument says.

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include <omp.h>

#include <tendril/runtime.hpp>

namespace {

constexpr int kChains = 12;
constexpr int kSteps = 20'000;

template <std::size_t Bytes>
struct Loops {
  // NOLINTNEXTLINE(modernize-use-using): g++ drops a dependent attribute from an alias.
  typedef float Vector __attribute__((vector_size(Bytes)));

  [[gnu::always_inline]] static float total(const Vector (&sums)[kChains]) {
    Vector all{};
#pragma GCC unroll 12
    for (const Vector& sum : sums) {
      all += sum;
    }
    float lanes[Bytes / sizeof(float)];
    std::memcpy(lanes, &all, Bytes);
    return lanes[0] + lanes[1];
  }

  [[gnu::always_inline]] static float multiply_add(float factor) {
    Vector sums[kChains];
#pragma GCC unroll 12
    for (int chain = 0; chain < kChains; ++chain) {
      sums[chain] = Vector{} + static_cast<float>(chain);
    }
    const Vector factors = Vector{} + factor;
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
      for (Vector& sum : sums) {
        sum = sum * factors + factors;
      }
    }
    return total(sums);
  }

  /// In four streams, which memory serves faster than one.
  [[gnu::always_inline]] static float read(const std::byte* from, std::size_t bytes) {
    Vector sums[kChains]{};
    for (std::size_t at = 0; at < bytes / 4; at += 2 * Bytes) {
#pragma GCC unroll 8
      for (std::size_t chain = 0; chain < 8; ++chain) {
        Vector next;
        std::memcpy(&next, from + chain / 2 * (bytes / 4) + at + chain % 2 * Bytes, Bytes);
        sums[chain] += next;
      }
    }
    return total(sums);
  }
};

struct Kernels {
  double lanes;
  float (*multiply_add)(float factor);
  float (*read)(const std::byte* from, std::size_t bytes);
};

#if defined(__x86_64__)
[[gnu::target("avx2,fma")]] float multiply_add_avx2(float factor) {
  return Loops<32>::multiply_add(factor);
}
[[gnu::target("avx2,fma")]] float read_avx2(const std::byte* from, std::size_t bytes) {
  return Loops<32>::read(from, bytes);
}
[[gnu::target("avx512f")]] float multiply_add_avx512(float factor) {
  return Loops<64>::multiply_add(factor);
}
[[gnu::target("avx512f")]] float read_avx512(const std::byte* from, std::size_t bytes) {
  return Loops<64>::read(from, bytes);
}
#endif

Kernels choose_kernels() {
#if defined(__x86_64__)
  if (tendril::instruction_set() == "avx512") {
    return {16, multiply_add_avx512, read_avx512};
  }
  if (tendril::instruction_set() == "avx2") {
    return {8, multiply_add_avx2, read_avx2};
  }
#endif
  return {4, [](float factor) { return Loops<16>::multiply_add(factor); },
          [](const std::byte* from, std::size_t bytes) { return Loops<16>::read(from, bytes); }};
}

/// The most times a second that all threads together get through `repeats` calls of `work(thread)`.
template <class Work>
double best_rate(std::size_t repeats, const Work& work) {
  double best = 0;
  const double end = omp_get_wtime() + 0.1;
  for (int trial = 0; trial < 3 || omp_get_wtime() < end; ++trial) {
    const double start = omp_get_wtime();
#pragma omp parallel num_threads(tendril::num_threads())
    for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
      [[maybe_unused]] const volatile float kept = work(omp_get_thread_num());
    }
    best = std::max(best, static_cast<double>(repeats) / (omp_get_wtime() - start));
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: machine_limits BYTES\n";
    return 2;
  }
  const Kernels kernels = choose_kernels();
  const auto threads = static_cast<std::size_t>(tendril::num_threads());
  const volatile float factor = 0.5F;
  const double flops = best_rate(10, [&](int /*thread*/) { return kernels.multiply_add(factor); }) *
                       2 * kernels.lanes * kChains * kSteps * static_cast<double>(threads);

  struct alignas(64) Page {
    std::byte bytes[4096];
  };
  const std::size_t pages = std::stoull(argv[1]) / threads / sizeof(Page) + 1;
  const std::size_t bytes = pages * sizeof(Page);
  std::vector<Page> memory(threads * pages);
  const auto share = [&](int thread) {
    return reinterpret_cast<std::byte*>(&memory[thread * pages]);
  };
  const std::size_t repeats = (std::size_t{32} << 20) / bytes + 1;
  const double reads =
      best_rate(repeats, [&](int thread) { return kernels.read(share(thread), bytes); });
  const double copies = best_rate(repeats, [&](int thread) {
    std::memcpy(share(thread), share(thread) + bytes / 2, bytes / 2);
    return static_cast<float>(*share(thread));
  });
  std::cout << flops << ' ' << std::max(reads, copies) * static_cast<double>(threads * bytes)
            << '\n';
}
