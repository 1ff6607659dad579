#include <new>
#include <thread>

#include <tendril/backend.hpp>
#include <tendril/backend/cuda.hpp>

#include "cuda/block_cache.hpp"
#include "gpu.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"

namespace tendril::testing {

using detail::gpu::BlockCache;

TEST_CASE("every GPU is listed and computes, and the one after the last is an error") {
  int count = 0;
  for (const Device device : devices()) {
    if (to_string(device).starts_with("cuda:")) {
      CHECK(device == cuda(count++));
      const Tensor x = arange(6).astype(float32).to(cuda()).to(device);
      // Work on another GPU in between changes this thread's current one.
      const Tensor y = x + 1;
      synchronize(cuda());
      CHECK(matmul(x, y).item<float>() == 70);
    }
  }
  CHECK(count > 0);
  check_throws<DeviceError>([&] { return cuda(count); }, {"there is no device", "cuda:0"});
}

TEST_CASE("only a GPU has a CUDA stream") {
  CHECK(backend::cuda_stream(cuda()) != nullptr);
  check_throws<DeviceError>([] { return backend::cuda_stream(cpu); }, {"cpu is not a GPU"});
  check_throws<DeviceError>([] { return backend::cuda_stream(deferred_device()); }, {"deferred:0"});
}

TEST_CASE("uploads keep their values when they go round the staging buffers") {
  // Over their 32 MiB.
  const Tensor large = arange((1 << 22) + 12'345);
  const Tensor before = tensor({1, 2, 3}).to(cuda());
  const Tensor there = large.to(cuda());
  const Tensor after = tensor({4, 5}).to(cuda());
  CHECK(all(there.to(cpu) == large).item<bool>());
  CHECK(concat({before, after}).to_vector<int>() == std::vector{1, 2, 3, 4, 5});
}

TEST_CASE("running out of memory throws, and the GPU goes on") {
  const DefaultDevice scope(cuda());
  CHECK_THROWS_AS(backend::allocate({{std::int64_t{1} << 42}, uint8, cuda()}), std::bad_alloc);
  CHECK(sum(argsort(-arange(3000))).item<std::int64_t>() == 3000 * 2999 / 2);
}

TEST_CASE("threads may share a GPU") {
  std::array<double, 4> totals{};
  {
    std::array<std::jthread, 4> threads;
    for (int index = 0; index < std::ssize(totals); ++index) {
      threads[index] = std::jthread([&totals, index] {
        for (int round = 0; round < 20; ++round) {
          const Tensor x = full({8, 8}, index, float32).to(cuda());
          totals[index] += sum(matmul(x, x) + 1).item<double>();
        }
      });
    }
  }
  for (int index = 0; index < std::ssize(totals); ++index) {
    CHECK(totals[index] == 20 * 64 * (8 * index * index + 1));
  }
}

TEST_CASE("a user's primitive does not get the kernel of a built-in one with its name") {
  static constexpr backend::Primitive kOwnExp{
      .name = "exp",
      .infer = [](const backend::Call& call,
                  std::span<backend::Spec> outputs) { outputs[0] = backend::spec_of(call[0]); },
      .definition = [](const backend::Call& call,
                       std::span<Tensor> outputs) { outputs[0] = call[0] * 2; }};
  CHECK(backend::dispatch(kOwnExp, {tensor(3.F).to(cuda())}).item<float>() == 6);
}

TEST_CASE("the block cache serves a size class with blocks that fit it, up to its capacity") {
  BlockCache cache(4096);
  int blocks[3] = {};
  CHECK(cache.block_size(1025) == 2048);
  CHECK(cache.keep(&blocks[0], 1025));
  CHECK(cache.keep(&blocks[1], 2048));
  CHECK_FALSE(cache.keep(&blocks[2], 1));
  CHECK(cache.take(2049) == nullptr);
  CHECK(cache.take(1024) == nullptr);
  CHECK(cache.take(2000) == &blocks[1]);
  CHECK(cache.keep(&blocks[2], 1));
  CHECK(cache.drain() == std::vector<void*>{&blocks[2], &blocks[0]});
  CHECK(cache.take(1) == nullptr);

  BlockCache roomy(8 * BlockCache::kLargest);
  CHECK(roomy.keep(&blocks[0], BlockCache::kLargest));
  CHECK_FALSE(roomy.keep(&blocks[1], BlockCache::kLargest + 1));
}

}  // namespace tendril::testing
