#include "cpu/elementwise/elementwise.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include <tendril/error.hpp>
#include <tendril/runtime.hpp>

#include "cpu/layout/copy.hpp"
#include "formulas/all.hpp"
#include "reference_array.hpp"
#include "support/catch.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

namespace cpu = detail::cpu;
using namespace detail::formula;
using Sizes = ReferenceArray::Sizes;

/// A random layout of `shape`: axes are permuted, reversed, spread out and perhaps broadcast.
ReferenceArray random_layout(DType dtype, Sizes shape, bool may_broadcast, std::mt19937& random) {
  if (may_broadcast && random() % 2 == 0) {
    std::ranges::replace_if(shape, [&](std::int64_t) { return random() % 2 == 0; }, 1);
    if (!shape.empty() && shape[0] == 1) {
      shape.erase(shape.begin());
    }
  }
  if (random() % 3 == 0) {
    return {dtype, shape};
  }
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random() % 2 == 0) {
    std::ranges::shuffle(order, random);
  }
  Sizes strides(shape.size());
  std::int64_t step = 1;
  for (const std::size_t axis : order) {
    step += random() % 6 == 0 ? 1 : 0;
    strides[axis] = may_broadcast && random() % 10 == 0 ? 0 : random() % 6 == 0 ? -step : step;
    step *= shape[axis];
  }
  return {dtype, shape, strides};
}

/// Small integers, which every dtype holds, as it does their differences.
ReferenceArray random_operand(DType dtype, const Sizes& shape, std::mt19937& random) {
  ReferenceArray array = random_layout(dtype, shape, true, random);
  const auto width = static_cast<std::size_t>(itemsize(dtype));
  std::uint64_t encoded[100];
  for (std::size_t value = 0; value < std::size(encoded); ++value) {
    encoded[value] = encode(dtype, static_cast<Exact>(dtype == bool_ ? value % 2 : value));
  }
  for (std::size_t start = 0; start < array.memory().size(); start += width) {
    std::memcpy(&array.memory()[start], &encoded[random() % std::size(encoded)], width);
  }
  return array;
}

/// Computes `expected(values of the operands)` at each position of `out`.
template <class Expected>
void fill_expected(ReferenceArray& out, const Sizes& shape, std::vector<ReferenceArray>& operands,
                   Expected expected) {
  std::vector<Sizes> offsets;
  offsets.reserve(operands.size());
  for (const ReferenceArray& operand : operands) {
    offsets.push_back(operand.offsets(shape));
  }
  const Sizes targets = out.offsets(shape);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    Exact values[3] = {};
    for (std::size_t which = 0; which < operands.size(); ++which) {
      values[which] = operands[which].get(offsets[which][index]);
    }
    out.set(targets[index], expected(values));
  }
}

void check_map(std::size_t formula, DType dtype, const Sizes& shape, std::mt19937& random) {
  const Description& description = kDescriptions[formula];
  std::vector<ReferenceArray> operands;
  std::vector<cpu::ArrayView> views;
  operands.reserve(3);
  for (int index = 0; index < description.arity; ++index) {
    const bool is_condition = description.arity == 3 && index == 0;
    views.push_back(
        operands.emplace_back(random_operand(is_condition ? bool_ : dtype, shape, random)).view());
  }
  const ReferenceArray blank(description.result == Result::boolean ? bool_ : dtype, shape);
  ReferenceArray expected = blank;
  fill_expected(expected, shape, operands, [&](const Exact* x) -> Exact {
    switch (formula) {
      case kIndex<Negative>:
        return -x[0];
      case kIndex<Subtract>:
        return x[0] - x[1];
      case kIndex<Less>:
        return x[0] < x[1] ? 1 : 0;
      case kIndex<Remainder>:
        return x[1] == 0 ? 0 : std::fmod(x[0], x[1]);
      default:
        return x[0] != 0 ? x[1] : x[2];
    }
  });
  for_each_instruction_set([&] {
    CAPTURE(description.name, detail::index_of(dtype), shape);
    ReferenceArray out = blank;
    cpu::map(formula, out.view(), views);
    CHECK((out.memory() == expected.memory()));
  });
}

void check_copy(DType to, DType from, const Sizes& shape, std::mt19937& random) {
  std::vector<ReferenceArray> source = {random_operand(from, shape, random)};
  const ReferenceArray blank = random_layout(to, shape, false, random);
  ReferenceArray expected = blank;
  fill_expected(expected, shape, source, [](const Exact* x) { return x[0]; });
  for_each_instruction_set([&] {
    CAPTURE(detail::index_of(to), detail::index_of(from), shape);
    ReferenceArray out = blank;
    cpu::copy(out.view(), source[0].view());
    CHECK((out.memory() == expected.memory()));
  });
}

std::vector<Sizes> small_shapes() {
  return {{},       {1},    {8},       {2100},          {32, 32},  {700, 3},
          {3, 300}, {9, 5}, {17, 141}, {2, 1, 3, 2, 2}, {5, 3, 70}};
}

TEST_CASE("map follows any strides and broadcasting") {
  std::mt19937 random(1);
  for (const Sizes& shape : small_shapes()) {
    for (const DType dtype : {uint8, int16, float32, float32, float64, bfloat16}) {
      for (const std::size_t formula :
           {kIndex<Negative>, kIndex<Subtract>, kIndex<Less>, kIndex<Where>}) {
        check_map(formula, dtype, shape, random);
      }
    }
  }
}

TEST_CASE("map repeats a row on either side of a dense matrix") {
  for (const Sizes& shape : {Sizes{2, 3}, {32, 32}, {130, 10}, {5, 70}, {4, 3, 3}, {900, 10}}) {
    const std::int64_t last = shape.back();
    for (const Sizes& part : {Sizes{last}, {1, last}, {shape[shape.size() - 2], 1}}) {
      std::vector<ReferenceArray> operands = {{int32, shape}, {int32, part}};
      for (ReferenceArray& operand : operands) {
        for (std::int64_t index = 0; index < operand.view().size; ++index) {
          operand.set(index, static_cast<Exact>(index * operand.view().size));
        }
      }
      for (int side = 0; side < 2; ++side) {
        std::swap(operands[0], operands[1]);
        ReferenceArray expected(int32, shape);
        fill_expected(expected, shape, operands, [](const Exact* x) { return x[0] - x[1]; });
        const cpu::ArrayView inputs[] = {operands[0].view(), operands[1].view()};
        for_each_instruction_set([&] {
          CAPTURE(shape, part, side);
          ReferenceArray out(int32, shape);
          cpu::map(kIndex<Subtract>, out.view(), inputs);
          CHECK((out.memory() == expected.memory()));
        });
      }
    }
  }
}

TEST_CASE("copy follows any strides and broadcasting, and leaves gaps alone") {
  std::mt19937 random(2);
  for (const Sizes& shape : small_shapes()) {
    for (int round = 0; round < 4; ++round) {
      for (const DType dtype : {uint8, int16, float32, float64}) {
        check_copy(dtype, dtype, shape, random);
        check_copy(kEveryDType[random() % kEveryDType.size()], dtype, shape, random);
      }
    }
  }
}

void check_packing(const Sizes& shape, const Sizes& strides) {
  for (const DType dtype : {uint8, uint16, uint32, uint64}) {
    std::vector<ReferenceArray> source = {{dtype, shape, strides}};
    int next = 0;
    for (const std::int64_t offset : source[0].offsets(shape)) {
      source[0].set(offset, next++ % 251);
    }
    ReferenceArray expected(dtype, shape);
    fill_expected(expected, shape, source, [](const Exact* x) { return x[0]; });
    for_each_instruction_set([&] {
      ReferenceArray out(dtype, shape);
      cpu::copy(out.view(), source[0].view());
      CHECK((out.memory() == expected.memory()));
    });
  }
}

TEST_CASE("copy transposes elements of each width") {
  for (const Sizes& shape :
       {Sizes{16, 16}, {5, 9}, {131, 70}, {10, 129}, {2, 40}, {301, 2}, {301, 3}}) {
    check_packing(shape, {1, shape[0]});
  }
}

TEST_CASE("copy takes every other element of long rows, and reverses them") {
  check_packing({3, 301}, {700, 2});
  check_packing({3, 301}, {700, -1});
}

TEST_CASE("threads share out map and copy without gaps") {
  const int threads = num_threads();
  set_num_threads(3);
  std::mt19937 random(3);
  for (const Sizes& shape : {Sizes{13'001}, {3, 67, 65}, {4'400, 3}, {2, 6'600}}) {
    for (int round = 0; round < 4; ++round) {
      check_map(kIndex<Remainder>, int64, shape, random);
    }
  }
  for (const Sizes& shape : {Sizes{50'001}, {3, 131, 129}}) {
    check_copy(int64, int64, shape, random);
    check_copy(int64, int32, shape, random);
  }
  set_num_threads(threads);
}

TEST_CASE("map may write over an operand") {
  for_each_instruction_set([] {
    for (const DType dtype : {float16, float32}) {
      ReferenceArray matrix(dtype, {500, 3});
      ReferenceArray row = ReferenceArray::of(dtype, {1, 2, 3});
      const cpu::ArrayView inputs[] = {matrix.view(), row.view()};
      cpu::map(kIndex<Add>, matrix.view(), inputs);
      cpu::map(kIndex<Square>, matrix.view(), {inputs, 1});
      int wrong = 0;
      for (std::int64_t index = 0; index < 1500; ++index) {
        wrong += matrix.get(index) == std::pow(index % 3 + 1, 2) ? 0 : 1;
      }
      CHECK(wrong == 0);
    }
  });
}

TEST_CASE("map refuses a dtype outside the formula's domain") {
  ReferenceArray array(int32, {4});
  const cpu::ArrayView inputs[] = {array.view()};
  check_throws<DTypeError>([&] { cpu::map(kIndex<Exp>, array.view(), inputs); }, {"exp", "astype"});
}

TEST_CASE("no kernel touches memory past the last element") {
  // Each operand ends where a page that cannot be touched begins.
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const auto bytes = static_cast<std::size_t>(page);
  void* mapping = mmap(nullptr, 4 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mapping != MAP_FAILED);
  auto* pages = static_cast<std::byte*>(mapping);
  REQUIRE(mprotect(pages, bytes, PROT_READ) == 0);
  REQUIRE(mprotect(pages + 2 * page, bytes, PROT_READ | PROT_WRITE) == 0);
  for_each_instruction_set([&] {
    const std::int64_t stride = 1;
    for (std::int64_t count = 0; count <= 66; ++count) {
      const auto ending_at = [&](std::int64_t end, DType dtype) {
        return cpu::ArrayView{
            pages + end * page - count * itemsize(dtype), &count, &stride, count, 1, dtype, true};
      };
      for (const DType dtype : kEveryDType) {
        const cpu::ArrayView in = ending_at(1, dtype);
        const cpu::ArrayView inputs[] = {ending_at(1, bool_), in, in};
        cpu::map(kIndex<Where>, ending_at(3, dtype), inputs);
        cpu::map(kIndex<Add>, ending_at(3, dtype), {inputs + 1, 2});
        for (const DType other : kEveryDType) {
          cpu::copy(ending_at(3, other), in);
        }
        const cpu::ArrayView flags = ending_at(3, bool_);
        cpu::map(kIndex<Equal>, flags, {inputs + 1, 2});
        CHECK(std::count(flags.data, flags.data + count, std::byte{1}) == count);
      }
    }
  });
  munmap(mapping, 4 * bytes);
}

}  // namespace
}  // namespace tendril::testing
