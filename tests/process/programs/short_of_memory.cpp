// Says of each computation whether it was right or ran out of memory. It ends at a wrong result.

#include <cstdio>
#include <cstdlib>
#include <new>

#include <tendril/core.hpp>

namespace td = tendril;

namespace {

void report(const char* name, bool (*is_right)()) {
  try {
    if (!is_right()) {
      std::abort();
    }
    std::printf("%s: right\n", name);
  } catch (const std::bad_alloc& error) {
    std::printf("%s: %s\n", name, error.what());
  }
}

bool solves(const td::Shape& shape) {
  const td::Tensor a = td::broadcast_to(4 * td::eye(shape[-1], td::float64), shape);
  return td::allclose(td::linalg::solve(a, td::ones(shape, td::float64)), 0.25);
}

}  // namespace

int main() {
  report("product", [] {
    const td::Tensor a = td::ones({1024, 1024}, td::float64);
    return td::matmul(a, a)(1023, 1023).item<int>() == 1024;
  });
  report("solve", [] { return solves({300, 300}); });
  report("stack", [] { return solves({200, 30, 30}); });
}
