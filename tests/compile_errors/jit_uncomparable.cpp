// expect: this static argument cannot be compared
#include <tendril/tendril.hpp>

struct Settings {
  int* step;
};

template <>
struct tendril::tree::Node<Settings> {
  static constexpr bool is_static = true;
};

void call() {
  tendril::jit([](const Settings&) {})(Settings{});
}
