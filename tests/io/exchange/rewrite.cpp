// Tendril's side of check.py.

#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include <tendril/io.hpp>

#include "io/checkpoint.hpp"

int main(int argc, char** argv) try {
  namespace io = tendril::io;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "checkpoint") {
    io::save(words[1], tendril::testing::trained_checkpoint());
  } else if (words.size() == 3 && words[0] == "array") {
    io::save_npy(words[2], io::load_npy(words[1]));
  } else if (words.size() == 3 && (words[0] == "archive" || words[0] == "deflated")) {
    io::save(words[2], io::load(words[1], {.memory_map = true}),
             {.metadata = io::load_metadata(words[1]), .compress = words[0] == "deflated"});
  } else {
    std::cerr
        << "Usage: rewrite_file checkpoint TO, or rewrite_file array|archive|deflated FROM TO\n";
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
