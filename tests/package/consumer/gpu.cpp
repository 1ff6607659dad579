// The CUDA module must be found and loaded. Without a GPU, its runtime then says why there is none.

#include <exception>
#include <iostream>
#include <string_view>

#include <tendril/core.hpp>

namespace td = tendril;

int main() {
  try {
    return td::sum(td::ones({5}).to(td::cuda(0))).item<int>() == 5 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    const std::string_view message = error.what();
    return message.find("the CUDA runtime says") != std::string_view::npos ? 0 : 1;
  }
}
