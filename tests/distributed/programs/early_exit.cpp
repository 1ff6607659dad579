// The last rank ends while the others wait for it. With an argument, the program starts and
// finalises MPI itself, and uses it beside a World.

#include <exception>
#include <iostream>
#include <string>

#include <mpi.h>

#include <tendril/distributed.hpp>

namespace td = tendril;

namespace {

bool reports_exit(const td::dist::World& world) {
  const std::string expected = "rank " + std::to_string(world.size() - 1) + " has exited";
  try {
    static_cast<void>(world.all_sum(1));
  } catch (const td::dist::WorldError& error) {
    std::cerr << error.what() << '\n';
    return std::string(error.what()).find(expected) != std::string::npos;
  }
  return false;
}

bool run(bool owns_mpi) {
  if (owns_mpi) {
    MPI_Init(nullptr, nullptr);
  }
  const td::dist::World world;
  int count = 1;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  bool passed = count > 1 && world.all_sum(1).item<int>() == count;
  if (world.rank() < world.size() - 1) {
    passed = reports_exit(world) && passed;
    passed = reports_exit(world) && passed;
  }
  if (owns_mpi) {
    MPI_Finalize();
    passed = reports_exit(world) && passed;
  }
  return passed;
}

}  // namespace

int main(int argc, char** /*argv*/) {
  try {
    return run(argc > 1) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
