#include <array>

#include "cuda/elementwise.hpp"
#include "cuda/formulas.cuh"
#include "cuda/kernels.hpp"
#include "cuda/view.hpp"

namespace tendril::detail::gpu {
namespace {

struct Choose {
  std::uint64_t unused;

  template <class T>
  __device__ T operator()(bool condition, T a, T b) const {
    using V = Value<Working<T>>;
    return static_cast<T>(formula::Where{}(Truth{condition}, V(a), V(b)).value);
  }
};

MapKernel kernel_of(std::size_t index, DType dtype) {
  if (index == formula::kIndex<formula::Where>) {
    return with_word_type(dtype,
                          []<class T>(Tag<T>) { return map_kernel_of<Choose, T, bool, T, T>(); });
  }
  return is_floating(dtype) ? floating_formula_kernel(index, dtype)
                            : integer_formula_kernel(index, dtype);
}

template <std::size_t Index>
void run_formula(Stream& stream, const Job& job) {
  map(stream, kernel_of(Index, job.inputs.back().dtype), job.outputs[0], job.inputs);
}

template <class... Formulas>
Entries entries_of(formula::List<Formulas...> /*formulas*/) {
  static constexpr Entry kEntries[] = {
      {Formulas::kName, run_formula<formula::kIndex<Formulas>>, nullptr, takes_any_number}...};
  return kEntries;
}

}  // namespace

void add(Stream& stream, const View& out, const View& a, const View& b) {
  map(stream, kernel_of(formula::kIndex<formula::Add>, out.dtype), out, std::array{a, b});
}

Entries elementwise_kernels() { return entries_of(formula::All{}); }

}  // namespace tendril::detail::gpu
