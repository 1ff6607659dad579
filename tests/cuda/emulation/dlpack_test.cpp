// The test plays another library, with a stream of its own. The emulated GPU's memory is the
// host's.

#include <algorithm>
#include <vector>

#include <tendril/backend/layout.hpp>
#include <tendril/core.hpp>
#include <tendril/interop/dlpack.hpp>

#include "control.hpp"
#include "support/catch.hpp"

namespace tendril::testing {
namespace {

DLPackOptions on(CUstream_st* stream) { return {reinterpret_cast<std::intptr_t>(stream)}; }

/// What a consumer finds if it reads in `stream`.
std::vector<float> read_in(CUstream_st* stream, const DLTensor& tensor, std::size_t count) {
  std::vector<float> found(count);
  emulation::queue_work(
      stream, [&] { std::copy_n(static_cast<const float*>(tensor.data), count, found.begin()); });
  emulation::finish(stream);
  return found;
}

}  // namespace

TEST_CASE("a consumer's stream waits for the values that are exported, and the host does not") {
  const Tensor x = tensor({1.F, 2.F, 3.F}).to(cuda());
  CUstream_st* stream = emulation::make_stream();
  const std::int64_t waits = emulation::activity().waits;
  const DLPackPtr exported = to_dlpack(x * 2, on(stream));
  CHECK(emulation::activity().waits == waits);
  CHECK(exported->dl_tensor.device.device_type == kDLCUDA);
  CHECK(read_in(stream, exported->dl_tensor, 3) == std::vector{2.F, 4.F, 6.F});

  INFO("without ordering, the consumer comes too early");
  const DLPackPtr unordered = to_dlpack(x * 2, {.stream = -1});
  CHECK(read_in(stream, unordered->dl_tensor, 3) != std::vector{2.F, 4.F, 6.F});
}

TEST_CASE("an export from a GPU copies what is shared or strided, and writes a lone number") {
  const Tensor x = tensor({1.F, 2.F, 3.F}).to(cuda());
  auto* legacy = reinterpret_cast<CUstream_st*>(1);
  const DLPackPtr shared = to_dlpack(x);
  CHECK(shared->dl_tensor.data != backend::data(x));
  CHECK(read_in(legacy, shared->dl_tensor, 3) == std::vector{1.F, 2.F, 3.F});
  CHECK(read_in(legacy, to_dlpack(flip(x))->dl_tensor, 3) == std::vector{3.F, 2.F, 1.F});
  CHECK(read_in(legacy, to_dlpack(tensor(7.F).to(cuda()))->dl_tensor, 1) == std::vector{7.F});
  CHECK(to_dlpack(x.to(cuda(1)))->dl_tensor.device.device_id == 1);
  check_throws<ValueError>([&] { return to_dlpack(x, {.stream = 0}); }, {"0 is not a stream"});
}

TEST_CASE("an import waits for the producer's stream, and is deleted only after its last use") {
  struct Producer {
    Tensor memory = backend::allocate({{2, 3}, float32, cuda()});
    std::array<std::int64_t, 2> shape{3, 2};
    std::array<std::int64_t, 2> strides{1, 3};
    int deletions = 0;
  } producer;
  auto* const elements = static_cast<float*>(backend::data(producer.memory));
  CUstream_st* stream = emulation::make_stream();
  emulation::queue_work(stream, [=] { std::ranges::copy(std::array{1, 2, 3, 4, 5, 6}, elements); });
  DLManagedTensor managed{{elements,
                           {kDLCUDA, 0},
                           2,
                           {kDLFloat, 32, 1},
                           producer.shape.data(),
                           producer.strides.data(),
                           0},
                          &producer,
                          [](DLManagedTensor* self) {
                            ++static_cast<Producer*>(self->manager_ctx)->deletions;
                            std::fill_n(static_cast<float*>(self->dl_tensor.data), 6, -1);
                          }};

  Tensor imported = from_dlpack(&managed, on(stream));
  CHECK(imported.device() == cuda());
  CHECK(backend::data(imported) == elements);
  const Tensor doubled = imported * 2;
  imported = Tensor();
  CHECK(producer.deletions == 1);
  CHECK(doubled.to_vector<int>() == std::vector{2, 8, 4, 10, 6, 12});

  managed.dl_tensor.byte_offset = 2;
  check_throws<ValueError>([&] { return from_dlpack(&managed); }, {"not aligned"});
  CHECK(producer.deletions == 2);
}

}  // namespace tendril::testing
