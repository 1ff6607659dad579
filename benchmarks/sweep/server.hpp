#pragma once

// Times single ops on request, for sweep.py, which defines the cases. A request is one line,
//   SECONDS OP AXIS OPERAND...
// in which an operand is `DTYPE LAYOUT RANK SIZE...`, or `index LIMIT RANK SIZE...`. The answer is
// the seconds per call and the bytes of the result.

#include <chrono>
#include <cstdint>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

namespace sweep {

struct Operand {
  std::string dtype;
  std::string layout;
  std::vector<std::int64_t> shape;
};

inline std::istream& operator>>(std::istream& in, Operand& operand) {
  std::size_t rank = 0;
  in >> operand.dtype >> operand.layout >> rank;
  operand.shape.resize(rank);
  for (std::int64_t& size : operand.shape) {
    in >> size;
  }
  return in;
}

/// By name. An op takes the operands and the request's axis.
template <class Tensor>
using Ops = std::map<std::string, Tensor (*)(const std::vector<Tensor>&, std::int64_t)>;

/// Calls `step` for about `seconds`, in batches that grow until reading the clock costs nothing.
inline double seconds_per_call(const std::function<void()>& step, double seconds) {
  const auto start = std::chrono::steady_clock::now();
  std::int64_t calls = 0;
  double elapsed = 0;
  while (elapsed < seconds) {
    for (std::int64_t batch = calls / 8 + 1; batch > 0; --batch, ++calls) {
      step();
    }
    elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return elapsed / static_cast<double>(calls);
}

/// Answers requests until the input ends. `make` gives a random operand.
template <class Tensor>
void serve(const Ops<Tensor>& ops, Tensor (*make)(const Operand&),
           std::int64_t (*bytes_of)(const Tensor&)) {
  double seconds = 0;
  std::string name;
  std::int64_t axis = 0;
  std::string wanted;
  std::string held;
  std::vector<Tensor> operands;
  while (std::getline(std::cin >> seconds >> name >> axis, wanted)) {
    if (wanted != held) {
      held = wanted;
      operands.clear();
      std::istringstream text(wanted);
      for (Operand operand; text >> operand;) {
        operands.push_back(make(operand));
      }
    }
    const auto op = ops.at(name);
    const std::int64_t bytes = bytes_of(op(operands, axis));
    const auto step = [&] {
      Tensor result = op(operands, axis);
      benchmark::DoNotOptimize(result);
    };
    // Meanwhile the other side's threads stop spinning.
    seconds_per_call(step, 0.008);
    std::cout << seconds_per_call(step, seconds) << ' ' << bytes << '\n' << std::flush;
  }
}

}  // namespace sweep
