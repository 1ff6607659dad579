// expect: for a generic one, write on<T>
#include <tendril/transforms/hooks.hpp>

const auto callback = tendril::on("name", [](const auto& /*seen*/) {});
