// Threefry-2x32 with 20 rounds: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
// 1, 2, 3" (2011).

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cpu/isa/lanes.hpp"
#include "cpu/random/threefry_kernels.hpp"

namespace tendril::detail::cpu::isa {
namespace {

using Word = std::uint32_t;
using Words = Vector<Word>;

// Each round waits for the one before, so several vectors go through the rounds together.
constexpr int kVectors = 4;
constexpr std::int64_t kBlock = kVectors * kLanes<Word>;

/// Two words for each of kBlock lanes.
struct Block {
  Word first[kBlock];
  Word second[kBlock];
};

template <int Vectors>
void encrypt(Block& block, const Block& keys) {
  constexpr int kRotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr Word kParity = 0x1bd11bda;
  Words schedule[Vectors][3];
  Words x[Vectors];
  Words y[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    schedule[v][0] = Words::load(keys.first + v * kLanes<Word>);
    schedule[v][1] = Words::load(keys.second + v * kLanes<Word>);
    schedule[v][2] = schedule[v][0] ^ schedule[v][1] ^ kParity;
    x[v] = Words::load(block.first + v * kLanes<Word>) + schedule[v][0];
    y[v] = Words::load(block.second + v * kLanes<Word>) + schedule[v][1];
  }
#pragma GCC unroll 20
  for (Word round = 0; round < 20; ++round) {
    const int rotation = kRotations[round % 8];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      x[v] += y[v];
      // On the compiler's own type this is recognised as a rotation.
      const Native<Word> lanes = y[v].native();
      y[v] = Words::from_register(lanes << rotation | lanes >> (32 - rotation)) ^ x[v];
      if (round % 4 == 3) {
        const Word injection = round / 4 + 1;
        x[v] += schedule[v][injection % 3];
        y[v] += schedule[v][(injection + 1) % 3] + injection;
      }
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    x[v].store(block.first + v * kLanes<Word>);
    y[v].store(block.second + v * kLanes<Word>);
  }
}

/// Hashes the first `count` lanes into the results from number `position` on.
void emit(ThreefryOutput output, void* out, std::int64_t position, Block& block, const Block& keys,
          std::int64_t count) {
  if (count <= kLanes<Word>) {
    encrypt<1>(block, keys);
  } else {
    encrypt<kVectors>(block, keys);
  }
  switch (output) {
    case ThreefryOutput::both_words:
      for (std::int64_t lane = 0; lane < count; ++lane) {
        static_cast<ThreefryKey*>(out)[position + lane] = {block.first[lane], block.second[lane]};
      }
      break;
    case ThreefryOutput::bits32:
      for (std::int64_t lane = 0; lane < count; ++lane) {
        static_cast<Word*>(out)[position + lane] = block.first[lane] ^ block.second[lane];
      }
      break;
    case ThreefryOutput::bits64:
      for (std::int64_t lane = 0; lane < count; ++lane) {
        static_cast<std::uint64_t*>(out)[position + lane] =
            std::uint64_t{block.first[lane]} << 32U | block.second[lane];
      }
      break;
  }
}

void set_counter(Block& block, std::int64_t lane, std::uint64_t counter) {
  block.first[lane] = static_cast<Word>(counter >> 32U);
  block.second[lane] = static_cast<Word>(counter);
}

void set_counters(Block& block, std::uint64_t first) {
  const auto low = static_cast<Word>(first);
  const auto high = static_cast<Word>(first >> 32U);
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const Words lows = lane_indices<Word>() + static_cast<Word>(low + v * kLanes<Word>);
    lows.store(block.second + v * kLanes<Word>);
    select(lows < low, Words(high + 1), Words(high)).store(block.first + v * kLanes<Word>);
  }
}

void hash(ThreefryOutput output, void* out, const ThreefryKey* keys, std::int64_t key_count,
          std::uint64_t first, std::int64_t count) {
  Block block{};
  Block block_keys{};
  std::int64_t position = 0;
  if (count >= kLanes<Word>) {
    for (const ThreefryKey* key = keys; key != keys + key_count; ++key, position += count) {
      std::fill_n(block_keys.first, kBlock, key->first);
      std::fill_n(block_keys.second, kBlock, key->second);
      for (std::int64_t i = 0; i < count; i += kBlock) {
        set_counters(block, first + static_cast<std::uint64_t>(i));
        emit(output, out, position + i, block, block_keys, std::min(kBlock, count - i));
      }
    }
    return;
  }
  // Too few counters to fill a vector, so the lanes take several keys.
  std::int64_t lane = 0;
  for (const ThreefryKey* key = keys; key != keys + key_count; ++key) {
    for (std::int64_t i = 0; i < count; ++i) {
      block_keys.first[lane] = key->first;
      block_keys.second[lane] = key->second;
      set_counter(block, lane, first + static_cast<std::uint64_t>(i));
      if (++lane == kBlock) {
        emit(output, out, position, block, block_keys, std::exchange(lane, 0));
        position += kBlock;
      }
    }
  }
  if (lane > 0) {
    emit(output, out, position, block, block_keys, lane);
  }
}

}  // namespace

extern constinit const ThreefryKernels kThreefryKernels{&hash};

}  // namespace tendril::detail::cpu::isa
