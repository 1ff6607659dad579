// Files that earlier releases saved.

#include <string>

#include <tendril/tendril.hpp>

#include "io/files.hpp"
#include "io/release_trees.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

TEST_CASE("a whole run that release 0.1 saved is loaded by default") {
  const char* name = GENERATE("release_0.1.run.safetensors", "release_0.1.run.npz");
  ReleaseRun run = release_run(0);
  REQUIRE_FALSE(tree::equal(state(run), state(release_run(1))));
  const io::LoadReport report = io::load_into(fixture(name), run);
  CHECK((report.missing.empty() && report.extra.empty()));
  const State loaded = state(run);
  const State saved = state(release_run(1));
  for (const auto& [path, value] : io::load(fixture(name))) {
    INFO(path);
    CHECK(tree::equal(value, saved.at(path)));
    CHECK(tree::equal(value, loaded.at(path)));
  }
  CHECK(tree::equal(run.progress, release_run(1).progress));
  CHECK(run.model.head.is_same(run.model.embedding.weight));
  CHECK(run.model.shared == run.model.again);
  CHECK_FALSE(run.model.unbiased.bias.has_value());
  CHECK(run.model.image == Shape{28, 28});
}

TEST_CASE("layers and tensors that release 0.1 saved without a mark are loaded") {
  const auto check = [](const char* name, int outputs, const io::LoadIntoOptions& options = {}) {
    nn::Linear layer = release_linear(0, outputs);
    io::load_into(fixture(name), layer, options);
    CHECK(tree::equal(layer, release_linear(1, outputs)));
  };
  check("release_0.1.square.safetensors", 2);
  check("release_0.1.square.npz", 2);
  check("release_0.1.oblong_pt.safetensors", 3);
  // Nothing tells this one from a file of PyTorch's.
  check("release_0.1.square_pt.safetensors", 2, {.layout = io::Layout::tendril});
  check_counts(io::load_npy(fixture("release_0.1.npy")), bfloat16, {2, 3});
}

}  // namespace tendril::testing
