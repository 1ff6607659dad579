#include "cuda/indexer.cuh"

#include <cstdint>

#include "support/catch.hpp"

namespace tendril::detail::gpu {

TEST_CASE("dividing by multiplying is exact up to 63 bits") {
  std::vector<std::int64_t> numbers{1, 3, 7, 10, 641, 50'257, 6'700'417, INT64_MAX - 1, INT64_MAX};
  for (int shift = 1; shift < 63; ++shift) {
    for (const int nearby : {-1, 0, 1}) {
      numbers.push_back((std::int64_t{1} << shift) + nearby);
    }
  }
  std::int64_t wrong = 0;
  for (const std::int64_t divisor : numbers) {
    for (const std::int64_t number : numbers) {
      const std::int64_t multiple = number / divisor * divisor;
      for (const std::int64_t dividend :
           {number, multiple, std::max<std::int64_t>(multiple - 1, 0)}) {
        wrong += Divisor(divisor).quotient(dividend) != dividend / divisor ? 1 : 0;
      }
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("an indexer gives offsets beyond 32 bits, with any strides") {
  constexpr std::int64_t kRow = 5'000'000'011;
  Walk<2> walk;
  walk.push(3, {{7 * kRow, 0}});
  walk.push(7, {{kRow, 0}});
  walk.push(kRow, {{1, -2}});
  CHECK(walk.rank == 2);
  CHECK(walk.count() == 21 * kRow);
  const Offsets<2> last = walk.indexer()(21 * kRow - 1);
  CHECK(last.of[0] == 21 * kRow - 1);
  CHECK(last.of[1] == -2 * (kRow - 1));
}

}  // namespace tendril::detail::gpu
