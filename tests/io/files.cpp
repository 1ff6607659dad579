#include "io/files.hpp"

#include <fstream>
#include <sstream>

#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace tendril::testing {

std::string fixture(std::string_view name) { return test_file("io/fixtures/" + std::string(name)); }

std::string content_of(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  REQUIRE(file.is_open());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void check_counts(const Tensor& tensor, DType dtype, const Shape& shape) {
  CHECK(tensor.dtype() == dtype);
  REQUIRE(tensor.shape() == shape);
  std::vector<double> expected(tensor.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    expected[i] = dtype == bool_ && i > 0 ? 1 : static_cast<double>(i);
  }
  CHECK(tensor.to_vector<double>() == expected);
}

}  // namespace tendril::testing
