// The program starts MPI itself, at the thread level in its argument, and makes a collective call
// on a second thread. With `hidden` as another argument it first erases what the launcher has told
// it.

#include <cstdlib>
#include <exception>
#include <future>
#include <iostream>
#include <string_view>

#include <mpi.h>

#include <tendril/distributed.hpp>

namespace td = tendril;

namespace {

void run(bool is_serialized, bool hides_launcher) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, is_serialized ? MPI_THREAD_SERIALIZED : MPI_THREAD_FUNNELED,
                  &provided);
  if (hides_launcher) {
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "PMIX_RANK"}) {
      unsetenv(name);
    }
  }
  const td::dist::World world;
  const auto count = [&] { return world.all_sum(1).item<int>(); };
  try {
    const int on_thread = std::async(std::launch::async, count).get();
    std::cout << "a thread counted " << on_thread << '\n';
  } catch (const td::dist::WorldError& error) {
    std::cout << error.what() << '\n';
  }
  const int on_main = count();
  std::cout << "main counted " << on_main << '\n';
  MPI_Finalize();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(argc > 1 && std::string_view(argv[1]) == "serialized", argc > 2);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
