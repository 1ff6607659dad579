// Threefry-2x32 with 20 rounds, which gives the CPU's bits.

#include <cstdint>

#include <tendril/backend/builtin_attributes.hpp>

#include "cuda/copy.hpp"
#include "cuda/elements.cuh"
#include "cuda/indexer.cuh"
#include "cuda/kernels.hpp"
#include "cuda/launch.cuh"

namespace tendril::detail::gpu {
namespace {

using Word = std::uint32_t;
using Words = Pack<Word, 2>;

__device__ Words encrypt(std::uint64_t counter, Word first_key, Word second_key) {
  constexpr int kRotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr Word kParity = 0x1bd11bda;
  const Word schedule[3] = {first_key, second_key, first_key ^ second_key ^ kParity};
  Word x = static_cast<Word>(counter >> 32) + schedule[0];
  Word y = static_cast<Word>(counter) + schedule[1];
#pragma unroll
  for (Word round = 0; round < 20; ++round) {
    const int rotation = kRotations[round % 8];
    x += y;
    y = (y << rotation | y >> (32 - rotation)) ^ x;
    if (round % 4 == 3) {
      const Word injection = round / 4 + 1;
      x += schedule[injection % 3];
      y += schedule[(injection + 1) % 3] + injection;
    }
  }
  return {{x, y}};
}

/// Hashes `per_key` counters under each key, from that key's entry in `firsts` on.
__global__ void hash_counters(void* out, backend::ThreefryAttributes wanted, Source<Word> keys,
                              Source<Word> firsts, Divisor per_key, std::int64_t count) {
  for (std::int64_t item = first_item(); item < count; item += item_step()) {
    const std::int64_t key = per_key.quotient(item);
    const auto counter = static_cast<std::uint64_t>(firsts[key] + item - key * per_key.value());
    // A key that travels as a number has its second word in the upper half.
    const Word second =
        keys.address != nullptr ? keys[2 * key + 1] : static_cast<Word>(keys.number >> 32);
    const Words words = encrypt(counter, keys[2 * key], second);
    if (wanted.both_words) {
      static_cast<Words*>(out)[item] = words;
    } else if (wanted.dtype == DType::uint64) {
      static_cast<std::uint64_t*>(out)[item] = std::uint64_t{words.lanes[0]} << 32 | words.lanes[1];
    } else {
      static_cast<Word*>(out)[item] = words.lanes[0] ^ words.lanes[1];
    }
  }
}

void threefry(Stream& stream, const Job& job) {
  if (job.outputs[0].size() == 0) {
    return;
  }
  const auto& wanted = job.attributes<backend::ThreefryAttributes>();
  const Dense keys(stream, job.inputs[0]);
  const Dense firsts(stream, job.inputs[1]);
  const std::int64_t count = firsts.view().size() * wanted.count;
  launch(stream, hash_counters, grid_for(stream, count), job.outputs[0].data, wanted,
         {keys.as<Word>(), job.inputs[0].number}, {firsts.as<Word>(), job.inputs[1].number},
         Divisor(wanted.count), count);
}

}  // namespace

Entries random_kernels() {
  static constexpr Entry kEntries[] = {
      {"threefry", threefry, nullptr, [](std::size_t position, const View& input) {
         return position == 0 ? is_dense(input) : input.size() == 1;
       }}};
  return kEntries;
}

}  // namespace tendril::detail::gpu
