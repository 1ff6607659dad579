// The program of benchmarks/costs/short_gradient.cpp, whose compile time is measured beside it.

#include <iostream>

#include <torch/torch.h>

int main() {
  const torch::Tensor w = torch::ones({3, 2}).requires_grad_();
  const torch::Tensor b = torch::zeros({2}).requires_grad_();
  const torch::Tensor loss = torch::sum(torch::tanh(torch::matmul(torch::ones({4, 3}), w) + b));
  const auto grads = torch::autograd::grad({loss}, {w, b});
  std::cout << loss << '\n' << grads[0] << '\n';
}
