// Static data, containers of numbers and conversions: nothing is dropped or half loaded.

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tendril/tendril.hpp>

#include "io/files.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Tensors = std::map<std::string, Tensor>;

struct Quantity {
  Tensor value;
  std::string unit;
};

}  // namespace
}  // namespace tendril::testing

template <>
struct tendril::tree::Node<tendril::testing::Quantity> {
  static auto children(const testing::Quantity& node) { return std::tie(node.value); }
  static std::string data(const testing::Quantity& node) { return node.unit; }
  static testing::Quantity rebuild(const std::string& unit, Tensor value) {
    return {std::move(value), unit};
  }
};

namespace tendril::testing {
namespace {

template <class Saved, class T>
io::LoadReport round_trip(const Saved& saved, T& target, const io::LoadIntoOptions& options = {}) {
  const Folder folder;
  io::save(folder / "a.safetensors", saved);
  return io::load_into(folder / "a.safetensors", target, options);
}

template <class T>
void check_refused(const T& saved, T target, std::string_view cause) {
  check_throws<TreeError>([&] { return round_trip(saved, target); }, {cause});
}

struct Scaler {
  Tensor mean;
  int count;
  std::function<int()> hook;
};

struct Model {
  Tensor w;
  Static<Tensor> table;
  Static<std::vector<Scaler>> scalers;
  Static<Param> frozen;
  Static<std::shared_ptr<const Tensor>> pointed;
  Shape image;
  Flag calibrated;
  Static<Tensor> unset = {};
  Static<std::shared_ptr<Scaler>> link = {};
};

Model model_of(int n) {
  const Tensor t = tensor(static_cast<float>(n));
  return {t,
          t + 1,
          std::vector<Scaler>{{t + 2, n, [n] { return n; }}},
          Param(t + 3),
          std::make_shared<const Tensor>(t + 4),
          n == 0 ? Shape() : Shape{n, -1},
          n != 0};
}

TEST_CASE("static tensors, shapes and flags are saved and restored") {
  Model model = model_of(0);
  const Param held = model.frozen;
  round_trip(model_of(5), model);
  const Scaler& scaler = model.scalers->front();
  expect_values(stack({model.table.value(), scaler.mean, held.value(), *model.pointed.value()}),
                {4}, {6, 7, 8, 9});
  CHECK(scaler.count == 5);
  CHECK(scaler.hook() == 0);
  CHECK(model.image == Shape{5, -1});
  CHECK(model.calibrated);
  round_trip(model_of(0), model);
  CHECK(model.image.empty());
}

TEST_CASE("static data that a file lacks keeps its value and its identity") {
  Model model = model_of(0);
  const Model before = model;
  CHECK(round_trip(state(model_of(5)), model).missing.empty());
  CHECK(model.w.item<int>() == 5);
  CHECK(model.table.operator->() == before.table.operator->());
}

TEST_CASE("a container of fields is loaded whole or refused") {
  using Doubles = std::vector<double>;
  check_refused(Doubles{1}, Doubles{7, 8}, R"(rename): "1")");
  check_refused(Doubles{}, Doubles{7}, R"(rename): "0")");
  check_refused(std::vector<Doubles>{{1}}, {{7}, {8}}, "\"1.0\"");
  check_refused(std::vector<Doubles>{{1}, {}}, {{7}, {8}}, "\"1.0\"");
  check_refused(std::map<std::string, int>{{"a", 1}}, {{"a", 7}, {"b", 8}}, "\"b\"");
  check_refused(std::pair(1, std::optional<int>()), {7, 8}, "\"1\"");
  check_refused(std::variant<int, std::string>(3), {"text"}, "alternative");
  check_refused(Static(std::vector{ones({1})}), {std::vector{ones({1}), ones({1})}}, "\"1\"");

  Doubles longer{7, 8};
  CHECK(round_trip(Doubles{1}, longer, {.allow_missing = true}).missing.size() == 1);
  CHECK(longer == Doubles{1, 8});
  std::vector<std::optional<int>> gaps{7, {}};
  round_trip(std::vector<std::optional<int>>{1, {}}, gaps);
  CHECK(gaps[0] == 1);
}

TEST_CASE("what loading cannot change must agree with the file") {
  struct Fixed {
    const int heads;
    std::string_view name;
    const Static<Tensor> table;
  };
  const Fixed saved{2, "a", ones({1})};
  check_refused(saved, {4, "a", ones({1})}, "\"heads\"");
  check_refused(saved, {2, "b", ones({1})}, "\"name\"");
  check_refused(saved, {2, "a", zeros({1})}, "\"table\"");
  check_refused(Quantity{ones({1}), "m"}, {ones({1}), "km"}, R"("m", the tree "km")");
  Fixed same{2, "a", ones({1})};
  CHECK_NOTHROW(round_trip(saved, same));
  Fixed other{4, "b", zeros({1})};
  CHECK_NOTHROW(round_trip(saved, other, {.keep_settings = true}));
}

TEST_CASE("convert_dtypes rounds floating point, and changes no value otherwise") {
  const auto converted = [](const Tensor& saved, DType dtype) {
    std::vector target{zeros(saved.shape(), dtype)};
    round_trip(std::vector{saved}, target, {.convert_dtypes = true});
    return target[0].item<double>();
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  CHECK(converted(tensor(0.1), float32) == static_cast<double>(0.1F));
  CHECK(converted(tensor(kInfinity), float16) == kInfinity);
  CHECK(converted(tensor(-3.0), int8) == -3);
  CHECK(converted(tensor(1), bool_) == 1);
  const std::vector<std::pair<Tensor, DType>> lossy{
      {tensor(1e6), float16}, {tensor(1e300), float32},   {tensor(70000), float16},
      {tensor(0.5), int32},   {tensor(kInfinity), int32}, {tensor(300), int8},
      {tensor(-1), uint64},   {tensor(2), bool_}};
  for (const auto& change : lossy) {
    check_throws<TreeError>([&] { return converted(change.first, change.second); }, {"do not fit"});
  }
}

TEST_CASE("a partial load that would load nothing is refused") {
  Tensors target{{"bias", zeros({1})}};
  const io::LoadIntoOptions options{
      .allow_missing = true, .allow_extra = true, .rename = {{"encodre", ""}}};
  check_throws<TreeError>(
      [&] { return round_trip(Tensors{{"encoder.bias", ones({1})}}, target, options); },
      {"nothing would be loaded", "\"bias\"", "\"encoder.bias\""});
}

}  // namespace
}  // namespace tendril::testing
