// For each line `NAME FILE` of its input, it prints the seconds that the function takes on the rows
// of that .npy file.

#include <functional>
#include <iostream>
#include <map>
#include <string>

#include <tendril/tendril.hpp>

#include "../solvers/timing.hpp"

namespace td = tendril;
using td::Tensor;
using Arguments = const std::vector<Tensor>&;

namespace {

template <Tensor (*Op)(td::Operand)>
Tensor of_one(Arguments x) {
  return Op(x[0]);
}

template <Tensor (*Op)(td::Operand, td::Operand)>
Tensor of_two(Arguments x) {
  return Op(x[0], x[1]);
}

}  // namespace

int main() try {
  const std::map<std::string, Tensor (*)(Arguments)> functions{
      {"fft", [](Arguments x) { return td::fft::fft(x[0]); }},
      {"rfft", [](Arguments x) { return td::fft::rfft(x[0]); }},
      {"irfft", [](Arguments x) { return td::fft::irfft(x[0]); }},
      {"fft2", [](Arguments x) { return td::fft::fft2(x[0]); }},
      {"rfft2", [](Arguments x) { return td::fft::rfft2(x[0]); }},
      {"erfc", of_one<td::erfc>},
      {"erfcx", of_one<td::erfcx>},
      {"ndtr", of_one<td::ndtr>},
      {"log_ndtr", of_one<td::log_ndtr>},
      {"ndtri", of_one<td::ndtri>},
      {"digamma", of_one<td::digamma>},
      {"logit", of_one<td::logit>},
      {"log_sigmoid", of_one<td::log_sigmoid>},
      {"i0", of_one<td::i0>},
      {"i1", of_one<td::i1>},
      {"i0e", of_one<td::i0e>},
      {"i1e", of_one<td::i1e>},
      {"sinc", of_one<td::sinc>},
      {"cbrt", of_one<td::cbrt>},
      {"rsqrt", of_one<td::rsqrt>},
      {"xlogy", of_two<td::xlogy>},
      {"xlog1py", of_two<td::xlog1py>},
      {"betaln", of_two<td::betaln>},
      {"gammainc", of_two<td::gammainc>},
      {"gammaincc", of_two<td::gammaincc>},
      {"polygamma", [](Arguments x) { return td::polygamma(2, x[0]); }},
      {"betainc", [](Arguments x) { return td::betainc(x[0], x[1], x[2]); }}};
  std::string name;
  std::string path;
  while (std::cin >> name && std::getline(std::cin >> std::ws, path)) {
    const std::vector<Tensor> arguments = td::unstack(td::io::load_npy(path));
    const auto function = functions.at(name);
    std::cout << median_time([&] { return function(arguments); }, 0.05) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
