#include <complex>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <tendril/backend/primitive.hpp>
#include <tendril/interop/dlpack.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"

namespace td = tendril;
using td::Tensor;
using td::testing::check_throws;

namespace {

using Doubles = std::vector<double>;

/// Another library's tensor: the float64 numbers 0 to 5 as two rows.
struct Producer {
  Producer() {
    managed.dl_tensor = {memory.data(), {kDLCPU, 0}, 2, {kDLFloat, 64, 1},
                         shape.data(),  nullptr,     0};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensor* self) {
      ++static_cast<Producer*>(self->manager_ctx)->deletions;
    };
  }

  Doubles memory{0, 1, 2, 3, 4, 5};
  td::Shape shape{2, 3};
  DLManagedTensor managed{};  // NOLINT(bugprone-invalid-enum-default-initialization)
  int deletions = 0;
};

/// What a consumer reads from a float64 matrix.
Doubles consume(const DLTensor& matrix) {
  const auto* first =
      reinterpret_cast<const double*>(static_cast<const char*>(matrix.data) + matrix.byte_offset);
  Doubles elements;
  for (std::int64_t row = 0; row < matrix.shape[0]; ++row) {
    for (std::int64_t column = 0; column < matrix.shape[1]; ++column) {
      elements.push_back(first[row * matrix.strides[0] + column * matrix.strides[1]]);
    }
  }
  return elements;
}

TEST_CASE("a complex tensor is exported and imported") {
  const std::complex z(1.0, -2.0);
  td::DLPackPtr exported = td::to_dlpack(td::tensor({z}));
  CHECK(exported->dl_tensor.dtype.code == kDLComplex);
  CHECK(exported->dl_tensor.dtype.bits == 128);
  CHECK(td::from_dlpack(exported.release()).item<std::complex<double>>() == z);
}

TEST_CASE("an imported tensor shares memory, never writes it, and is deleted after its last view") {
  Producer producer;
  Tensor imported = td::from_dlpack(&producer.managed);
  CHECK(imported.shape() == td::Shape{2, 3});
  CHECK(td::backend::data(imported) == producer.memory.data());

  Tensor row = imported[1];
  imported = Tensor();
  CHECK(producer.deletions == 0);
  CHECK(row.to_vector<double>() == Doubles{3, 4, 5});
  row = Tensor();
  CHECK(producer.deletions == 1);

  CHECK((td::from_dlpack(&producer.managed) + 1).to_vector<double>() == Doubles{1, 2, 3, 4, 5, 6});
  CHECK(producer.memory == Doubles{0, 1, 2, 3, 4, 5});
}

TEST_CASE("an import follows strides and the byte offset") {
  Producer producer;
  td::Shape strides{-1, 2};
  producer.managed.dl_tensor.strides = strides.data();
  producer.managed.dl_tensor.byte_offset = sizeof(double);
  producer.managed.deleter = nullptr;
  CHECK(td::from_dlpack(&producer.managed).to_vector<double>() == Doubles{1, 3, 5, 0, 2, 4});
}

TEST_CASE("any byte but zero is imported as true") {
  std::vector<std::uint8_t> bytes{0, 1, 2, 255};
  std::int64_t size = 4;
  const DLTensor bools{bytes.data(), {kDLCPU, 0}, 1, {6, 8, 1}, &size, nullptr, 0};
  CHECK(td::astensor(bools).to_vector<double>() == Doubles{0, 1, 1, 1});
}

TEST_CASE("a tensor that cannot be imported is an error, and is still deleted") {
  Producer producer;
  DLTensor& tensor = producer.managed.dl_tensor;
  const auto importing = [&] { return td::from_dlpack(&producer.managed); };
  SECTION("complex numbers of two halves") {
    tensor.dtype = {kDLComplex, 32, 1};
    check_throws<td::DTypeError>(importing, {"dlpack", "code 5"});
  }
  SECTION("lanes") {
    tensor.dtype.lanes = 4;
    check_throws<td::DTypeError>(importing, {"4 lanes"});
  }
  SECTION("device") {
    tensor.device.device_type = kDLOpenCL;
    check_throws<td::DeviceError>(importing, {"CPU"});
  }
  SECTION("rank") {
    tensor.ndim = -1;
    check_throws<td::ShapeError>(importing, {"ndim -1"});
  }
  SECTION("data") {
    tensor.data = nullptr;
    check_throws<td::ValueError>(importing, {"from_dlpack", "null"});
  }
  CHECK(producer.deletions == 1);
}

TEST_CASE("a null managed tensor is an error") {
  check_throws<td::ValueError>([] { return td::from_dlpack(td::DLPackPtr()); }, {"null"});
}

TEST_CASE("an export is row-major, and a write to it changes no tensor") {
  const Tensor matrix = td::tensor({{1., 2.}, {3., 4.}});
  for (const Tensor& view : {matrix, td::flip(matrix, 0), td::broadcast_to(matrix[0], {2, 2})}) {
    const td::DLPackPtr exported = td::to_dlpack(view);
    CHECK(td::Shape(std::span(exported->dl_tensor.strides, 2)) == td::Shape{2, 1});
    CHECK(consume(exported->dl_tensor) == view.to_vector<double>());
    static_cast<double*>(exported->dl_tensor.data)[0] = 9;
  }
  static_cast<double*>(td::to_dlpack(td::reshape(matrix, {4}))->dl_tensor.data)[0] = 9;
  CHECK(matrix.to_vector<double>() == Doubles{1, 2, 3, 4});
}

TEST_CASE("an export takes over the memory of an rvalue that nothing shares") {
  Tensor matrix = td::tensor({{1., 2.}, {3., 4.}});
  const void* memory = td::backend::data(matrix);
  const td::DLPackPtr exported = td::to_dlpack(std::move(matrix));
  CHECK(exported->dl_tensor.data == memory);
  CHECK(consume(exported->dl_tensor) == Doubles{1, 2, 3, 4});
}

TEST_CASE("dtypes have the codes and bits of the DLPack standard") {
  const std::vector<std::tuple<td::DType, int, int>> table{
      {td::bool_, 6, 8},     {td::int8, 0, 8},     {td::int16, 0, 16},   {td::int32, 0, 32},
      {td::int64, 0, 64},    {td::uint8, 1, 8},    {td::uint16, 1, 16},  {td::uint32, 1, 32},
      {td::uint64, 1, 64},   {td::float16, 2, 16}, {td::float32, 2, 32}, {td::float64, 2, 64},
      {td::bfloat16, 4, 16},
  };
  for (const auto& [dtype, code, bits] : table) {
    for (const td::Shape& shape : {td::Shape{}, td::Shape{0, 2}, td::Shape{3}}) {
      const Tensor ones = td::ones(shape, dtype);
      td::DLPackPtr exported = td::to_dlpack(ones);
      CHECK(exported->dl_tensor.dtype.code == code);
      CHECK(exported->dl_tensor.dtype.bits == bits);
      CHECK(td::tree::equal(td::from_dlpack(std::move(exported)), ones));
    }
  }
}

TEST_CASE("eager_function borrows DLPack tensors and returns exports that own their memory") {
  Producer producer;
  std::int32_t number = 1;
  const DLTensor integer{&number, {kDLCPU, 0}, 0, {kDLInt, 32, 1}, nullptr, nullptr, 0};
  const auto [one, transposed] = td::eager_function([&](const Tensor& first, const Tensor& x) {
    CHECK(td::backend::data(x) == producer.memory.data());
    return std::pair(first, td::transpose(x));
  })(integer, &producer.managed);

  producer.memory.assign(6, 0);
  CHECK(producer.deletions == 0);
  CHECK(consume(transposed->dl_tensor) == Doubles{0, 3, 1, 4, 2, 5});
  CHECK(td::tree::equal(td::astensor(one), td::tensor(1.0)));
}

TEST_CASE("DLPack results have the widest floating dtype of the arguments") {
  Producer producer;
  float one = 1;
  const DLTensor narrow{&one, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0};
  CHECK(td::eager_function(td::add)(narrow, &producer.managed)->dl_tensor.dtype.bits == 64);
}

#ifdef DLPACK_MAJOR_VERSION
TEST_CASE("a versioned export is read-only, and another major version is refused") {
  const Tensor t = td::tensor({1., 2.});
  CHECK(td::tree::equal(td::from_dlpack(td::to_dlpack_versioned(t)), t));
  td::DLPackVersionedPtr exported = td::to_dlpack_versioned(t);
  CHECK(exported->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(exported->dl_tensor.data == td::backend::data(t));
  CHECK(td::to_dlpack_versioned(td::flip(t, 0))->dl_tensor.strides[0] == 1);
  exported->version.major = 99;
  check_throws<td::ValueError>([&] { return td::from_dlpack(exported.release()); }, {"99"});
}
#endif

// Another file of this program makes the same call with the adapter for vectors.
TEST_CASE("without its adapter a vector of numbers passes through") {
  const Doubles numbers{1, 2};
  CHECK(td::as_tensors(numbers) == numbers);
}

}  // namespace
