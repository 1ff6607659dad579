// The expected words come from JAX 0.9, with jax_threefry_partitionable on.

#include "cpu/random/threefry.hpp"

#include <cstddef>
#include <cstdint>
#include <vector>

#include <tendril/dtype.hpp>

#include "support/catch.hpp"
#include "support/instruction_sets.hpp"
#include "support/test_array.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

using detail::cpu::ThreefryOutput;
using Words = std::vector<std::uint32_t>;
using Longs = std::vector<std::uint64_t>;

TestArray key(double first, double second) { return {uint32, {2}, {first, second}}; }

template <class T>
std::vector<T> hashed(ThreefryOutput output, const TestArray& keys, std::uint64_t first,
                      std::int64_t count) {
  const std::int64_t words = output == ThreefryOutput::both_words ? 2 : 1;
  const TestArray out(dtype_of<T>, {keys.size() / 2 * count * words});
  detail::cpu::threefry(output, out.view(), keys.view(), first, count);
  return {out.data<T>(), out.data<T>() + out.size()};
}

Longs bits64(const TestArray& keys, std::uint64_t first, std::int64_t count) {
  return hashed<std::uint64_t>(ThreefryOutput::bits64, keys, first, count);
}

TEST_CASE("threefry gives JAX's words for single counters") {
  for_each_instruction_set([] {
    CHECK(bits64(key(0, 0), 0, 1) == Longs{0x6b200159'99ba4efe});
    CHECK(bits64(key(0xffffffff, 0xffffffff), ~std::uint64_t{0}, 1) == Longs{0x1cb996fc'bb002be7});
    CHECK(bits64(key(0x13198a2e, 0x03707344), 0x243f6a88'85a308d3, 1) ==
          Longs{0xc4923a9c'483df7a0});
  });
}

TEST_CASE("threefry gives JAX's split keys and random bits") {
  for_each_instruction_set([] {
    for (const std::int64_t count : {3, 100}) {
      Words keys = hashed<std::uint32_t>(ThreefryOutput::both_words, key(0, 42), 0, count);
      keys.resize(6);
      CHECK(keys == Words{0x6d3e048f, 0x1022172d, 0x03d7b32d, 0xadd083f4, 0x92fb20ea, 0x0f38d913});
      Words bits = hashed<std::uint32_t>(ThreefryOutput::bits32, key(0, 42), 0, count);
      bits.resize(3);
      CHECK(bits == Words{0x7d1c13a2, 0xae0730d9, 0x9dc3f9f9});
    }
  });
}

TEST_CASE("a counter carries into its high word inside a vector") {
  for_each_instruction_set([] {
    const Longs bits = bits64(key(7, 9), 0xffffffff - 5, 30);
    CHECK(bits[5] == 0x18001387'da8fe8ac);
    CHECK(bits[6] == 0x99eb6d56'a0ff98ff);
    CHECK(bits[26] == 0x96d85565'4f1b84c3);
  });
}

TEST_CASE("a long run on several threads has JAX's checksum") {
  const ThreadCount threads(3);
  for_each_instruction_set([] {
    std::uint64_t checksum = 0;
    std::uint64_t weight = 0;
    for (const std::uint64_t bits : bits64(key(0, 42), 0, 100'003)) {
      checksum ^= bits * ++weight;
    }
    CHECK(checksum == 0xf521d05681c70d51);
  });
}

TEST_CASE("each of several keys gives what it gives alone, in every form of output") {
  const ThreadCount threads(3);
  const std::int64_t count = GENERATE(0, 1, 3, 17, 701);
  const std::vector<double> words = scrambled(74, 0, 60000);
  const TestArray keys = GENERATE_COPY(TestArray(uint32, {37, 2}, words),
                                       TestArray(uint32, {2, 37}, words).swapped(0, 1));
  Longs wide;
  Words narrow;
  Words pairs;
  const std::vector<double> values = keys.values();
  for (std::size_t i = 0; i < values.size(); i += 2) {
    for (const std::uint64_t bits : bits64(key(values[i], values[i + 1]), 11, count)) {
      wide.push_back(bits);
      narrow.push_back(static_cast<std::uint32_t>(bits >> 32U ^ bits));
      pairs.push_back(static_cast<std::uint32_t>(bits >> 32U));
      pairs.push_back(static_cast<std::uint32_t>(bits));
    }
  }
  for_each_instruction_set([&] {
    CHECK(bits64(keys, 11, count) == wide);
    CHECK(hashed<std::uint32_t>(ThreefryOutput::bits32, keys, 11, count) == narrow);
    CHECK(hashed<std::uint32_t>(ThreefryOutput::both_words, keys, 11, count) == pairs);
  });
}

}  // namespace
}  // namespace tendril::testing
