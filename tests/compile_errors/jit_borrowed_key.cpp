// expect: text in them must be a std::string
#include <map>
#include <string_view>

#include <tendril/tendril.hpp>

using Named = std::map<std::string_view, tendril::Tensor>;

void call() {
  tendril::jit([](const Named&) {})(Named());
}
