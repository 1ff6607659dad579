#include "cpu/reduction/sort.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "reference_array.hpp"
#include "support/catch.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

using detail::cpu::Order;
using Sizes = ReferenceArray::Sizes;

enum class Values { any_bits, few, ascending, descending };

Exact element(Values values, DType dtype, std::int64_t position, std::mt19937_64& random) {
  constexpr std::array kFew{0.0L, -0.0L, 1.0L, -1.0L, kInfinity, -kInfinity, kNan, -kNan};
  switch (values) {
    case Values::any_bits:
      return dtype == bool_ ? static_cast<Exact>(random() % 2)
                            : decode(dtype, random() >> (64 - 8 * itemsize(dtype)));
    case Values::few:
      return kFew[random() % (is_floating(dtype) ? kFew.size() : 4)];
    default:
      return static_cast<Exact>(values == Values::ascending ? position : -position);
  }
}

Sizes stable_order(const std::vector<Exact>& row, Order order) {
  const auto less = [](Exact a, Exact b) { return std::isnan(b) ? !std::isnan(a) : a < b; };
  Sizes positions(row.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, [&](std::int64_t i, std::int64_t j) {
    return order == Order::ascending ? less(row[i], row[j]) : less(row[j], row[i]);
  });
  return positions;
}

/// Sorts the rows of `in` in both orders, and keeps shares of them that select each algorithm.
void check_sorts(ReferenceArray in, Values values) {
  const DType dtype = in.view().dtype;
  const std::int64_t rows = in.view().shape[0];
  const std::int64_t length = in.view().shape[1];
  const Sizes offsets = in.offsets({rows, length});
  std::mt19937_64 random(length);
  std::vector<std::vector<Exact>> table(rows);
  for (std::int64_t i = 0; i < rows * length; ++i) {
    in.set(offsets[i], element(values, dtype, i, random));
    table[i / length].push_back(in.get(offsets[i]));
  }
  for (const Order order : {Order::ascending, Order::descending}) {
    std::vector<Sizes> orders;
    orders.reserve(table.size());
    for (const std::vector<Exact>& row : table) {
      orders.push_back(stable_order(row, order));
    }
    for (const std::int64_t count : Sizes{1, length / 32, length / 5, length - 1, length}) {
      CAPTURE(dtype, values, order, rows, length, count);
      ReferenceArray out(int64, {rows, count});
      detail::cpu::sort_positions(order, out.view(), in.view());
      std::int64_t wrong = 0;
      for (std::int64_t i = 0; i < rows * count; ++i) {
        wrong += out.get(i) == static_cast<Exact>(orders[i / count][i % count]) ? 0 : 1;
      }
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("sorts of every dtype are stable, with NaN largest and the zeros equal") {
  const Values values =
      GENERATE(Values::any_bits, Values::few, Values::ascending, Values::descending);
  for (const DType dtype : kEveryDType) {
    for (const std::int64_t length : {1, 2, 48, 49, 333, 2500}) {
      check_sorts({dtype, {2, length}}, values);
    }
  }
}

TEST_CASE("sorts follow strides") {
  check_sorts({float32, {5, 70}, {1, 5}}, Values::any_bits);
  check_sorts({int64, {5, 70}, {150, -2}}, Values::any_bits);
}

TEST_CASE("threads share many rows, or the passes over one long row") {
  const ThreadCount threads(3);
  const Values values = GENERATE(Values::any_bits, Values::few);
  for (const DType dtype : {float32, int64}) {
    check_sorts({dtype, {301, 61}}, values);
    check_sorts({dtype, {1, 60'001}}, values);
  }
}

}  // namespace
}  // namespace tendril::testing
