// The argument is the number of ranks to expect. Under mpirun the MPI module must be found.

#include <exception>
#include <iostream>
#include <string>

#include <tendril/distributed.hpp>

int main(int argc, char** argv) {
  try {
    const tendril::dist::World world;
    return argc == 2 && world.all_sum(1).item<int>() == std::stoi(argv[1]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
