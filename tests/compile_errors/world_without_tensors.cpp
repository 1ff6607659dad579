// expect: this type holds no tensor
#include <vector>

#include <tendril/distributed.hpp>

auto total() { return tendril::dist::World().all_sum(std::vector{1.0, 2.0}); }
