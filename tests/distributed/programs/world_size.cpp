// Prints the size of the world, or why there is none.

#include <exception>
#include <iostream>

#include <tendril/distributed.hpp>

int main() {
  try {
    const tendril::dist::World world;
    std::cout << "a world of " << world.size() << '\n';
  } catch (const std::exception& error) {
    std::cout << error.what() << '\n';
  }
}
