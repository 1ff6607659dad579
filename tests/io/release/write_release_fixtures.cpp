// Saves the trees of release_trees.hpp, so that later releases can show that they load them. Build
// it against an installed release, and run it as: write_release_fixtures fixtures/release_VERSION

#include <iostream>
#include <string>

#include <tendril/tendril.hpp>

#include "../release_trees.hpp"

int main(int count, char** arguments) try {
  namespace io = tendril::io;
  using namespace tendril::testing;
  if (count != 2) {
    return 2;
  }
  const std::string stem = arguments[1];
  const io::Metadata for_torch{{"format", "pt"}};
  io::save(stem + ".run.safetensors", release_run(1), {.metadata = for_torch});
  io::save(stem + ".run.npz", release_run(1), {.compress = true});
  io::save(stem + ".square.safetensors", release_linear(1, 2));
  io::save(stem + ".square.npz", release_linear(1, 2));
  io::save(stem + ".square_pt.safetensors", release_linear(1, 2), {.metadata = for_torch});
  io::save(stem + ".oblong_pt.safetensors", release_linear(1, 3), {.metadata = for_torch});
  io::save_npy(stem + ".npy", counting_from(0, {2, 3}, tendril::bfloat16));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
