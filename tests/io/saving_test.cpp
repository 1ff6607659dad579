// What a save does to the file system, and what it refuses.

#include <csignal>
#include <filesystem>
#include <locale>
#include <map>
#include <string>
#include <vector>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tendril/core.hpp>
#include <tendril/io.hpp>
#include <tendril/transforms.hpp>

#include "io/checkpoint.hpp"
#include "io/files.hpp"
#include "io/replacement.hpp"
#include "support/catch.hpp"

namespace tendril::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Tensors = std::map<std::string, Tensor>;

constexpr const char* kNames[] = {"a.npy", "a.npz", "a.safetensors"};

void save_one(const std::string& path, const Tensor& value) {
  path.ends_with(".npy") ? io::save_npy(path, value) : io::save(path, Tensors{{"w", value}});
}

Tensor load_one(const std::string& path, const io::LoadOptions& options = {}) {
  return path.ends_with(".npy") ? io::load_npy(path, options) : io::load(path, options).at("w");
}

/// While it lives, a write beyond 4 KiB fails as on a full disk, and raises a signal for `handler`.
class SmallDisk {
 public:
  explicit SmallDisk(void (*handler)(int)) : handler_(std::signal(SIGXFSZ, handler)) {
    ::getrlimit(RLIMIT_FSIZE, &limit_);
    const rlimit small{4096, limit_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &small);
  }

  ~SmallDisk() {
    ::setrlimit(RLIMIT_FSIZE, &limit_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit limit_{};
};

TEST_CASE("a full disk leaves the old file whole, and no other") {
  for (const std::string name : kNames) {
    const Folder folder;
    const std::string path = folder.write(name, "old");
    // The smaller one fails only when the buffers are flushed.
    for (const int size : {1100, 100000}) {
      check_throws<FileError>(
          [&] {
            const SmallDisk disk(SIG_IGN);
            save_one(path, zeros({size}));
          },
          {path, "cannot write"});
    }
    CHECK(content_of(path) == "old");
    CHECK(folder.list() == std::vector{name});
  }
}

TEST_CASE("a crash in the middle of a save leaves the old file whole, and nothing for good") {
  const Tensor large = zeros({100000});
  for (const char* name : kNames) {
    const Folder folder;
    const std::string path = folder.write(name, "old");
    const pid_t child = ::fork();
    REQUIRE(child >= 0);
    if (child == 0) {
      const SmallDisk disk([](int) { ::_exit(9); });
      save_one(path, large);
      ::_exit(0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    CHECK(WEXITSTATUS(status) == 9);
    CHECK(content_of(path) == "old");
    save_one(path, large);
    CHECK(folder.list() == std::vector<std::string>{name});
  }
}

TEST_CASE("a named temporary file is removed by the next save, unless its own is still running") {
  using io::detail::Replacement;
  const Folder folder;
  const std::string path = folder / "a.npy";
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const Replacement abandoned(path, Replacement::Staging::kNamed);
    ::_exit(0);
  }
  ::waitpid(child, nullptr, 0);
  REQUIRE(folder.list().size() == 1);

  Replacement running(path, Replacement::Staging::kNamed);
  running.append("last");
  save_one(path, arange(3));
  CHECK(folder.list().size() == 2);
  running.commit();
  CHECK(content_of(path) == "last");
  CHECK(folder.list() == std::vector{"a.npy"s});
}

TEST_CASE("mapped tensors outlive saves over their file, and are never written to") {
  for (const char* name : kNames) {
    const Folder folder;
    const std::string path = folder / name;
    save_one(path, arange(5000));
    const Tensor mapped = load_one(path, {.memory_map = true});
    CHECK((load_one(path, {.memory_map = true}) + 1)[0].item<int>() == 1);

    save_one(path, mapped);
    check_counts(load_one(path), int64, {5000});
    save_one(path, zeros({1}));
    fs::remove(path);
    check_counts(mapped, int64, {5000});
  }
}

TEST_CASE("a file is mapped on request, and until the last view of it is gone") {
  for (const char* name : {"a.npy", "a.safetensors"}) {
    const Folder folder;
    const std::string path = folder / name;
    const auto is_mapped = [&] {
      return content_of("/proc/self/maps").find(path) != std::string::npos;
    };
    save_one(path, arange(5000));
    const Tensor copied = load_one(path);
    CHECK_FALSE(is_mapped());
    Tensor view = load_one(path, {.memory_map = true})(slice(0, 3));
    CHECK(is_mapped());
    check_counts(view, int64, {3});
    view = copied;
    CHECK_FALSE(is_mapped());
  }
}

TEST_CASE("a save keeps the file's permissions, and writes through a link") {
  for (const std::string name : kNames) {
    const Folder folder;
    const auto permissions = static_cast<fs::perms>(0660);
    fs::permissions(folder.write("real", "old"), permissions);
    fs::create_symlink("real", folder / name);
    save_one(folder / name, arange(3));

    CHECK(fs::is_symlink(folder / name));
    CHECK(fs::status(folder / "real").permissions() == permissions);
    check_counts(load_one(folder / name), int64, {3});
    CHECK(folder.list() == std::vector{name, "real"s});
  }
}

TEST_CASE("a path may be any string or a std::filesystem::path") {
  const Folder folder;
  const std::string path = folder / "a.npy";
  io::save_npy(fs::path(path), arange(2));
  check_counts(io::load_npy(path.c_str()), int64, {2});
  check_counts(io::load_npy(std::string_view(path)), int64, {2});
}

TEST_CASE("files do not depend on the locale") {
  struct Continental : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const auto files = [] {
    const Folder folder;
    Checkpoint checkpoint = trained_checkpoint();
    checkpoint.w = zeros({1234});
    io::save_npy(folder / "a.npy", checkpoint.w);
    io::save(folder / "a.npz", checkpoint);
    io::save(folder / "a.safetensors", checkpoint);
    return content_of(folder / "a.npy") + content_of(folder / "a.npz") +
           content_of(folder / "a.safetensors");
  };
  const std::locale previous = std::locale::global({std::locale::classic(), new Continental});
  const std::string continental = files();
  std::locale::global(previous);
  CHECK((continental == files()));
}

TEST_CASE("views are saved by their values, with metadata, stored or deflated") {
  const Folder folder;
  const Tensors views{{"reversed", tensor({2, 1, 0})(slice(none, none, -1))},
                      {"repeated", broadcast_to(tensor(1.5), {100, 100})},
                      {"", zeros({0})}};
  const io::Metadata metadata{{"format", "pt"}, {"", "a\0b"s}};
  io::save(folder / "a.safetensors", views, {.metadata = metadata});
  io::save(folder / "a.npz", views, {.metadata = metadata});
  io::save(folder / "small.npz", views, {.metadata = metadata, .compress = true});
  for (const std::string& name : folder.list()) {
    CHECK(tree::equal(io::load(folder / name), views));
    CHECK(io::load_metadata(folder / name) == metadata);
  }
  CHECK(fs::file_size(folder / "a.npz") > 80000);
  CHECK(fs::file_size(folder / "small.npz") < 2000);
}

TEST_CASE("a tensor can be saved under grad, but not under vmap") {
  const Folder folder;
  const auto saving = [&](const Tensor& x) {
    save_one(folder / "a.npz", x);
    return sum(x);
  };
  static_cast<void>(grad(saving)(tensor({0.0, 1.0})));
  check_throws<TransformError>([&] { return vmap(saving)(ones({2, 2})); }, {"\"w\"", "vmap"});
  check_counts(load_one(folder / "a.npz"), float64, {2});
}

TEST_CASE("what cannot be saved is an error that leaves no file") {
  const Folder folder;
  const auto saving = [&](const char* name, const std::string& key, const Tensor& value = ones({1}),
                          const io::SaveOptions& options = {}) {
    return [=, &folder] { io::save(folder / name, Tensors{{key, value}}, options); };
  };
  check_throws<ValueError>(saving("a.bin", "w"), {"a.bin", ".safetensors or .npz"});
  check_throws<ValueError>(saving("a.npz", "w", Tensor()), {"io::save", "\"w\"", "no value"});
  check_throws<ValueError>(saving("a.safetensors", "w", ones({1}), {.compress = true}), {".npz"});
  check_throws<ValueError>(saving("a.npz", "\xff"), {"UTF-8"});
  check_throws<ValueError>(saving("a.npz", "w", ones({1}), {.metadata = {{"k", "\xff"}}}),
                           {"\"k\"", "UTF-8"});
  check_throws<FileError>(saving("a.safetensors", "__metadata__"), {"reserves"});
  check_throws<FileError>(saving("a.npz", "__tendril_metadata__"), {"reserved"});
  check_throws<FileError>(saving("a.npz", "a\0b"s), {"null"});
  check_throws<FileError>(saving("a.npz", std::string(70000, 'n')), {"65531"});
  check_throws<FileError>(saving("absent/a.npz", "w"), {"absent/a.npz", "directory"});
  check_throws<ValueError>([&] { io::save_npy(folder / "a.npy", Tensor()); }, {"io::save_npy"});
  CHECK(folder.list().empty());

  fs::create_directory(folder / "folder.npz");
  fs::create_symlink("loop.npz", folder / "loop.npz");
  check_throws<FileError>(saving("folder.npz", "w"), {"is a directory"});
  check_throws<FileError>(saving("loop.npz", "w"), {"form a loop"});
}

}  // namespace
}  // namespace tendril::testing
