// The two instructions of tensor cores that lib/cuda uses, with the layouts of the PTX manual's
// "Warp-level matrix load instruction: ldmatrix" and "Matrix fragments for mma.m16n8k16 with
// floating point type". Each lane puts its operands down, waits for the warp, and takes its
// results.

#include "cuda/matrix_instructions.cuh"

#include <array>
#include <cstring>

#include "grid.hpp"

namespace emulation {
namespace {

/// A warp runs alone between two barriers, but its lanes may be one instruction apart.
template <class Operands>
Operands& operands_of_this_turn() {
  static std::array<Operands, 2> both;
  return both[warp_turn() % 2];
}

float half_in(std::uint32_t word, unsigned position, bool is_bfloat16) {
  const auto bits = static_cast<unsigned short>(word >> (16 * position));
  return is_bfloat16 ? __bfloat162float({bits}) : __half2float({bits});
}

}  // namespace

void load_matrices(std::uint32_t (&to)[4], const void* row, bool transposed) {
  using Matrices = std::array<std::array<std::uint16_t, 8>, 32>;
  auto& rows = operands_of_this_turn<Matrices>();
  const unsigned lane = own_lane();
  if (reinterpret_cast<std::uintptr_t>(row) % 16 != 0 || !is_shared_memory(row, 16)) {
    break_rule("ldmatrix was given a row that is misaligned, or not in shared memory");
    return;
  }
  std::memcpy(rows[lane].data(), row, 16);
  __syncwarp();
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const auto element = [&](unsigned i, unsigned j) -> std::uint32_t {
      return transposed ? rows[8 * matrix + j][i] : rows[8 * matrix + i][j];
    };
    to[matrix] = element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
  }
}

void multiply_add(float (&sums)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2],
                  bool is_bfloat16) {
  struct Factors {
    float a[16][16];
    float b[16][8];
  };
  auto& factors = operands_of_this_turn<Factors>();
  const unsigned group = own_lane() >> 2;
  const unsigned member = own_lane() % 4;
  for (unsigned i = 0; i < 8; ++i) {
    const unsigned row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
    const unsigned column = member * 2 + (i & 1) + (i >= 4 ? 8 : 0);
    factors.a[row][column] = half_in(a[i / 2], i % 2, is_bfloat16);
  }
  for (unsigned i = 0; i < 4; ++i) {
    factors.b[member * 2 + (i & 1) + (i >= 2 ? 8 : 0)][group] =
        half_in(b[i / 2], i % 2, is_bfloat16);
  }
  __syncwarp();
  for (unsigned i = 0; i < 4; ++i) {
    for (unsigned k = 0; k < 16; ++k) {
      sums[i] += factors.a[i < 2 ? group : group + 8][k] * factors.b[k][member * 2 + (i & 1)];
    }
  }
}

}  // namespace emulation
