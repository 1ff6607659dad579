#include "cuda/teams.cuh"
#include "planted.hpp"

namespace emulation {
namespace {

using namespace tendril::detail::gpu;

/// One block takes all the runs in turn.
__global__ void rotate(float* out, const float* in, std::int64_t count, Fault fault) {
  auto* run = shared_memory<float>();
  const int thread = thread_in_block();
  const std::int64_t end = count + (fault == Fault::reads_past_the_end ? 1 : 0);
  for (std::int64_t item = thread; item < end; item += kPlantedRun) {
    run[thread] = in[item];
    if (fault == Fault::misaligned_pack && item == 1) {
      run[thread] = load_pack<4>(in + item).lanes[0];
    }
    if (fault == Fault::divergent_shuffle && thread % 2 == 0) {
      run[thread] = shuffle_xor(run[thread], 0);
    }
    if (fault != Fault::missing_barrier && (fault != Fault::divergent_barrier || thread > 0)) {
      __syncthreads();
    }
    if (fault != Fault::skips_an_element || item < count - 1) {
      out[item] = run[(thread + kPlantedRun - 1) % kPlantedRun];
    }
    if (fault != Fault::missing_second_barrier) {
      __syncthreads();
    }
  }
}

}  // namespace

std::vector<float> rotate_runs(const std::vector<float>& numbers, Fault fault) {
  check(cudaSetDevice(0), "cudaSetDevice");
  static auto* const stream = new Stream(0);
  const std::int64_t count = std::ssize(numbers);
  const Scratch<float> in(*stream, count);
  const Scratch<float> out(*stream, count);
  stream->upload(in.get(), numbers.data(), count * sizeof(float));
  const int shared = kPlantedRun - (fault == Fault::overruns_shared_memory ? 1 : 0);
  launch(*stream, rotate, {1, kPlantedRun, shared * sizeof(float)}, out.get(), in.get(), count,
         fault);
  std::vector<float> results(numbers.size());
  stream->download(results.data(), out.get(), count * sizeof(float));
  return results;
}

}  // namespace emulation
