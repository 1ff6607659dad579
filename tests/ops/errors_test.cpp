#include <cmath>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

constexpr std::int64_t kHuge = std::int64_t{1} << 40;

/// Checks that a message starts with the op and holds each of `parts`.
template <class Exception>
void check_error(detail::FunctionRef<void()> action, const std::string& op,
                 std::initializer_list<std::string_view> parts = {}) {
  try {
    action();
  } catch (const Exception& error) {
    const std::string message = error.what();
    INFO("\"" << message << "\" from " << op);
    CHECK(message.starts_with(op + ": "));
    for (const std::string_view part : parts) {
      CAPTURE(part);
      CHECK(message.find(part) != std::string::npos);
    }
    return;
  }
  FAIL_CHECK(op << " threw nothing");
}

#define CHECK_ERROR(Exception, expression, ...) \
  check_error<Exception>([&] { static_cast<void>(expression); }, __VA_ARGS__)

}  // namespace

TEST_CASE("shapes that do not broadcast are named in the order given") {
  const Tensor a = ones({2, 3}, int32);
  const Tensor b = ones({4}, int32);
  const std::vector<std::pair<std::string, Tensor (*)(Operand, Operand)>> ops{
      {"add", add},
      {"divide", divide},
      {"pow", pow},
      {"less", less},
      {"greater", greater},
      {"greater_equal", greater_equal},
      {"logical_or", logical_or},
      {"bitwise_and", bitwise_and}};
  for (const auto& op : ops) {
    CHECK_ERROR(ShapeError, op.second(a, b), op.first, {"[2, 3] and [4]"});
    CHECK_ERROR(ValueError, op.second(Tensor(), 1), op.first, {"no value"});
    CHECK_ERROR(ValueError, op.second(1, Tensor()), op.first, {"no value"});
  }
  CHECK_ERROR(ShapeError, a < b.astype(uint64), "less", {"[2, 3] and [4]"});
  CHECK_ERROR(ShapeError, where(a, b, 0), "where", {"[2, 3] and [4]"});
  CHECK_ERROR(ShapeError, clip(a, 0, b), "clip", {"[2, 3] and [4]"});
  CHECK_ERROR(ShapeError, allclose(a, b), "allclose", {"[2, 3] and [4]"});
}

TEST_CASE("shapes that do not fit an op are named") {
  const Tensor x = ones({2, 3});
  CHECK_ERROR(ShapeError, matmul(x, x), "matmul", {"[2, 3] and [2, 3]", "transpose"});
  CHECK_ERROR(ShapeError, matmul(x, tensor(1.f)), "matmul", {"[2, 3] and []"});
  CHECK_ERROR(ShapeError, matmul(ones({2, 1, 1}), ones({3, 1, 1})), "matmul",
              {"[2, 1, 1] and [3, 1, 1]"});
  CHECK_ERROR(ShapeError, reshape(x, {4, -1}), "reshape", {"[2, 3]", "[4, -1]"});
  CHECK_ERROR(ShapeError, reshape(x, {-1, -1}), "reshape", {"[-1, -1]"});
  CHECK_ERROR(ShapeError, reshape(ones({0}), {0, -1}), "reshape", {"[0, -1]"});
  CHECK_ERROR(ShapeError, broadcast_to(x, {3}), "broadcast_to", {"[2, 3]", "[3]"});
  CHECK_ERROR(ShapeError, squeeze(x, 0), "squeeze", {"[2, 3]"});
  CHECK_ERROR(ShapeError, concat({x, ones({2, 4})}), "concat", {"[2, 3]", "[2, 4]"});
  CHECK_ERROR(ShapeError, concat({x, x[0]}, 1), "concat", {"[2, 3]", "[3]"});
  CHECK_ERROR(ShapeError, stack({x, x[0]}), "stack", {"[2, 3]", "[3]"});
  CHECK_ERROR(ValueError, stack({}), "stack", {"empty"});
  CHECK_ERROR(ShapeError, split(x, 2, 1), "split", {"[2, 3]", "2 equal"});
  CHECK_ERROR(ShapeError, split(x, 0), "split", {"[2, 3]"});
  CHECK_ERROR(ShapeError, crossentropy(x, tensor({0, 1, 2})), "crossentropy", {"[2, 3]", "[3]"});
  CHECK_ERROR(ShapeError, take_along_axis(x, tensor({0})), "take_along_axis", {"[2, 3]", "[1]"});
  CHECK_ERROR(ShapeError, nonzero(tensor(1)), "nonzero");
  CHECK_ERROR(ShapeError, tensor({{1, 2}, {3}}), "tensor", {"[2]", "[1]"});
  CHECK_ERROR(ShapeError, max(ones({2, 0}), 1), "max", {"[2, 0]"});
  CHECK_ERROR(ShapeError, argmin(ones({2, 0})), "argmin", {"[2, 0]"});
}

TEST_CASE("an axis that is out of range or repeated is named with the shape") {
  using T = const Tensor&;
  const std::vector<std::pair<std::string, Tensor (*)(T, int)>> ops{
      {"sum", [](T x, int axis) { return sum(x, axis); }},
      {"mean", [](T x, int axis) { return mean(x, axis); }},
      {"std", [](T x, int axis) { return tendril::std(x, axis); }},
      {"any", [](T x, int axis) { return any(x, axis); }},
      {"argmax", [](T x, int axis) { return argmax(x, axis); }},
      {"softmax", [](T x, int axis) { return softmax(x, axis); }},
      {"logsumexp", [](T x, int axis) { return logsumexp(x, axis); }},
      {"sort", [](T x, int axis) { return sort(x, axis); }},
      {"flip", [](T x, int axis) { return flip(x, axis); }},
      {"swapaxes", [](T x, int axis) { return swapaxes(x, 0, axis); }},
      {"moveaxis", [](T x, int axis) { return moveaxis(x, 0, axis); }},
      {"expand_dims", [](T x, int axis) { return expand_dims(x, axis); }},
      {"concat", [](T x, int axis) { return concat({x, x}, axis); }},
      {"stack", [](T x, int axis) { return stack({x, x}, axis); }},
      {"unstack", [](T x, int axis) { return unstack(x, axis)[0]; }},
      {"take", [](T x, int axis) { return take(x, tensor(0), axis); }},
      {"random::permutation",
       [](T x, int axis) { return random::permutation(random::key(0), x, axis); }},
  };
  const Tensor x = ones({2, 3});
  for (const auto& op : ops) {
    CHECK_ERROR(ShapeError, op.second(x, 3), op.first, {"axis 3", "[2, 3]"});
    CHECK_ERROR(ShapeError, op.second(x, -4), op.first, {"axis -4", "[2, 3]"});
    CHECK_ERROR(ValueError, op.second(Tensor(), 0), op.first, {"no value"});
  }
  CHECK_ERROR(ShapeError, sum(x, {1, -1}), "sum", {"[1, -1]", "twice"});
  CHECK_ERROR(ShapeError, sum(x, UINT64_MAX), "sum", {"[2, 3]"});
  CHECK_ERROR(ShapeError, transpose(x, {0}), "transpose", {"[0]", "[2, 3]"});
  CHECK_ERROR(ShapeError, moveaxis(x, {0, 1}, 0), "moveaxis", {"[0, 1]", "[0]"});
  CHECK_ERROR(ShapeError, matrix_transpose(x[0]), "matrix_transpose", {"[3]"});
}

TEST_CASE("a dtype or a number that an op cannot take is named") {
  const Tensor x = ones({3});
  const Tensor bytes = ones({3}, uint8);
  CHECK_ERROR(DTypeError, x & x, "bitwise_and", {"float32", "astype"});
  CHECK_ERROR(DTypeError, -(x > 0), "negative", {"bool"});
  CHECK_ERROR(DTypeError, x[x], "index", {"float32"});
  CHECK_ERROR(DTypeError, x.at(x).set(0), "at", {"float32"});
  CHECK_ERROR(DTypeError, take(x, x > 0), "take", {"bool"});
  CHECK_ERROR(DTypeError, crossentropy(x, x[0]), "crossentropy", {"float32"});
  CHECK_ERROR(DTypeError, bytes.at(0).set(0.5), "at", {"uint8"});
  CHECK_ERROR(ValueError, bytes + 300, "add", {"300", "uint8"});
  CHECK_ERROR(ValueError, bytes.at(0).set(-1), "at", {"-1", "uint8"});
  CHECK_ERROR(ValueError, clip(bytes, 300), "clip", {"300", "uint8"});
  CHECK_ERROR(ValueError, full({2}, NAN, int32), "full", {"nan", "int32"});
  CHECK_ERROR(ValueError, arange(300, uint8), "arange", {"299", "uint8"});
  CHECK_ERROR(ValueError, linspace(0, 300, 4, uint8), "linspace", {"300", "uint8"});
  CHECK_ERROR(ValueError, arange(0, 5, 0), "arange", {"step"});
  CHECK_ERROR(ValueError, arange(INFINITY), "arange", {"finite"});
}

TEST_CASE("an index out of range is an error with the tensor's own shape") {
  const Tensor x = ones({2, 3, 4});
  const Tensor four = tensor({0, 4});
  CHECK_ERROR(IndexError, x[2], "index", {"index 2", "[2, 3, 4]"});
  CHECK_ERROR(IndexError, x(0, -4), "index", {"index -4", "[2, 3, 4]"});
  CHECK_ERROR(IndexError, x[UINT64_MAX], "index", {"[2, 3, 4]"});
  CHECK_ERROR(IndexError, x[tensor(UINT64_MAX)], "index", {"[2, 3, 4]"});
  CHECK_ERROR(IndexError, x(0, four), "index", {"index 4", "size 3", "[2, 3, 4]"});
  CHECK_ERROR(IndexError, x(tensor(0), slice(), four), "index", {"index 4", "[2, 3, 4]"});
  CHECK_ERROR(IndexError, x.at(2).set(0), "at", {"index 2", "[2, 3, 4]"});
  CHECK_ERROR(IndexError, x.at(0, four).add(1), "at", {"index 4", "[2, 3, 4]"});
  CHECK_ERROR(IndexError, take(x, tensor(-25)), "take", {"index -25", "[2, 3, 4]"});
  CHECK_ERROR(IndexError, take(ones({0}), tensor(0)), "take", {"index 0", "[0]"});
  CHECK_ERROR(IndexError, take(ones({3, 0}), four, 0), "take", {"index 4", "[3, 0]"});
  CHECK_ERROR(IndexError, crossentropy(x[0](slice(0, 2)), four), "crossentropy",
              {"index 4", "[2, 4]"});
  const auto lookup = [](const Tensor& row, const Tensor& i) { return row[i]; };
  CHECK_ERROR(IndexError, vmap(lookup)(x, four), "index", {"index 4", "shape [3, 4]"});
}

TEST_CASE("indices that make no sense for a shape are errors") {
  const Tensor x = ones({2, 3});
  CHECK_ERROR(IndexError, x(0, 0, 0), "index", {"too many", "[2, 3]"});
  CHECK_ERROR(IndexError, x(ellipsis, ellipsis), "index", {"ellipsis"});
  CHECK_ERROR(IndexError, x[ones({3}, bool_)], "index", {"[3]", "[2, 3]"});
  CHECK_ERROR(ValueError, x[slice(0, 1, 0)], "index", {"step"});
  CHECK_ERROR(ShapeError, x(tensor({0, 1}), tensor({0, 1, 2})), "index", {"[2] and [3]"});
  CHECK_ERROR(ShapeError, x.at(0).set(ones({2})), "at", {"[2]", "[3]"});
}

TEST_CASE("a size that is negative or overflows is an error") {
  const Tensor one = ones({1});
  const Tensor wide = broadcast_to(one, {kHuge});
  const Tensor tall = reshape(wide, {kHuge, 1});
  const Tensor longest = broadcast_to(one, {kHuge << 19});
  CHECK_ERROR(ShapeError, zeros({2, -1}), "zeros", {"[2, -1]", "negative"});
  CHECK_ERROR(ShapeError, eye(-1), "eye", {"negative"});
  CHECK_ERROR(ShapeError, linspace(0, 1, -1), "linspace", {"negative"});
  CHECK_ERROR(ShapeError, ones({kHuge, kHuge}), "ones", {"overflows"});
  CHECK_ERROR(ShapeError, zeros({0, kHuge, kHuge}), "zeros", {"overflows"});
  CHECK_ERROR(ShapeError, arange(INT64_MIN, INT64_MAX), "arange", {"overflows"});
  CHECK_ERROR(ShapeError, arange(0, 1, 1e-300), "arange", {"overflows"});
  CHECK_ERROR(ShapeError, reshape(one, {kHuge, kHuge, -1}), "reshape", {"overflows"});
  CHECK_ERROR(ShapeError, broadcast_to(one, {kHuge, kHuge}), "broadcast_to", {"overflows"});
  CHECK_ERROR(ShapeError, tall + wide, "add", {"overflows"});
  CHECK_ERROR(ShapeError, matmul(tall, transpose(tall)), "matmul", {"overflows"});
  CHECK_ERROR(ShapeError, concat(Tensors(32, longest)), "concat", {"overflows"});
  CHECK_ERROR(ShapeError, expand_dims(ones(std::vector(64, 1))), "expand_dims", {"64 axes"});
  const Tensor indices = broadcast_to(tensor(0, int64), {kHuge});
  CHECK_THROWS_AS(ones({1, 1})(indices, indices(slice(), newaxis)), ShapeError);
  CHECK_THROWS_AS(ones({1, 1}).at(indices, indices(slice(), newaxis)).set(0), ShapeError);
}

TEST_CASE("anything but a key is refused as one") {
  const Tensor key = random::key(0);
  CHECK_ERROR(DTypeError, random::normal(tensor({0, 1})), "random::normal",
              {"int32", "random::key"});
  CHECK_ERROR(ShapeError, random::uniform(random::split(key, 3)), "random::uniform",
              {"[3, 2]", "vmap"});
  CHECK_ERROR(ShapeError, random::permutation(key[0], 0), "random::permutation", {"[]"});
  CHECK_ERROR(ShapeError, random::split(key, -1), "random::split", {"negative"});
  CHECK_ERROR(DTypeError, random::uniform(key, {2}, int32), "random::uniform", {"int32"});
  CHECK_ERROR(DTypeError, random::bits(key, {2}, int32), "random::bits", {"int32"});
  CHECK_ERROR(DTypeError, random::fold_in(key, 0.5), "random::fold_in", {"float32"});
  CHECK_ERROR(ShapeError, random::fold_in(key, key), "random::fold_in", {"[2]", "vmap"});
}

TEST_CASE("every op refuses a tensor without a value in each place") {
  for (const OpRow& row : op_table()) {
    const Sample sample{row, row.calls[0], int32};
    for (std::size_t i = 0; i < sample.shapes.size(); ++i) {
      INFO(row.name << ", argument " << i);
      Tensors arguments = sample.arguments();
      arguments[i] = Tensor();
      CHECK_THROWS_AS(row.op(arguments), ValueError);
    }
  }
  CHECK_ERROR(ValueError, reciprocal(Tensor()), "reciprocal");
}

}  // namespace tendril::testing
