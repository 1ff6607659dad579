// Members that TENDRIL_FIELDS does not list are carried along, or refused where they would be lost.

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/folder.hpp"

namespace tendril::testing {
namespace {

template <class Member>
struct Omitting {
  Tensor w = ones({1});
  int listed = 0;
  Member omitted{};
  TENDRIL_FIELDS(w, listed)
};

/// It cannot be copied, so it is rebuilt by its default constructor.
template <class Member>
struct Owning {
  std::unique_ptr<Tensor> w = std::make_unique<Tensor>(ones({1}));
  int listed = 0;
  Member omitted = 1;
  TENDRIL_FIELDS(w, listed)
};

template <class Leaf>
struct Generic {
  Leaf w;
  double omitted = 1;
  TENDRIL_FIELDS(w)
};

template <class T>
void save_once(const T& model) {
  const Folder folder;
  io::save(folder / "a.safetensors", model);
}

Tensor twice(const Tensor& x) { return 2 * x; }

template <class Member>
void check_refused_everywhere(Member member) {
  using Model = Omitting<Member>;
  const std::vector<Model> models{{.omitted = std::move(member)}};
  const auto loss = [](const std::vector<Model>& all) { return sum(all[0].w); };
  const auto check = [](const auto& call) {
    check_throws<TreeError>(call, {"Omitting at", "TENDRIL_FIELDS"});
  };
  check([&] { return grad(loss)(models); });
  check([&] { return vmap(loss)(models); });
  check([&] { return tree::map(twice, models); });
  check([&] { return tree::leaves(models); });
  check([&] { return state(models); });
  check([&] { save_once(models); });
}

TEST_CASE("a tensor in a member that is not listed is refused") {
  check_refused_everywhere(ones({1}));
  check_refused_everywhere(Param(ones({1})));
  check_refused_everywhere(std::map<int, std::vector<Param>>{{1, {Param(ones({1}))}}});
}

TEST_CASE("other members that are not listed are carried through transforms") {
  using Model = Omitting<std::pair<std::string, std::function<double()>>>;
  const Model model{.omitted = {"name", [] { return 5; }}};
  const Model gradient = grad([](const Model& m) { return sum(m.w * m.omitted.second()); })(model);
  expect_values(gradient.w, {1}, {5});
  CHECK(gradient.omitted.first == "name");
}

template <class Member>
void check_kept_or_refused() {
  Owning<Member> owning;
  expect_values(*tree::map(twice, owning).w, {1}, {2});
  CHECK_NOTHROW(save_once(owning));
  CHECK_NOTHROW(save_once(Omitting<Member>()));

  owning.omitted = 0;
  const auto loss = [](const Owning<Member>& m) { return sum(*m.w * m.omitted); };
  check_throws<TreeError>([&] { return grad(loss)(owning); }, {"Owning", "TENDRIL_FIELDS"});
  check_throws<TreeError>([&] { return tree::map(twice, owning); }, {"Owning"});
  check_throws<TreeError>([&] { save_once(owning); }, {"io::save", "Owning"});
  check_throws<TreeError>([&] { save_once(Omitting<Member>{.omitted = 1}); }, {"Omitting"});
}

TEST_CASE("a value that a new object or a file would lack is refused") {
  check_kept_or_refused<double>();
  if constexpr (tree::detail::KnowsPadding<Owning<bool>>) {
    check_kept_or_refused<bool>();
  }
  const auto size = [](const Tensor& x) { return x.size(); };
  CHECK(tree::map(size, Generic<Tensor>{ones({3})}).w == 3);
  check_throws<TreeError>([&] { return tree::map(size, Generic<Tensor>{ones({3}), 5}); },
                          {"Generic"});
}

TEST_CASE("jit refuses an omitted member that fits into the padding") {
  if constexpr (tree::detail::KnowsPadding<Omitting<bool>>) {
    const auto weight = jit([](const Omitting<bool>& model) { return model.w; });
    check_throws<TreeError>([&] { return weight(Omitting<bool>()); }, {"jit", "Omitting"});
  }
}

struct Named {
  virtual ~Named() = default;
};

struct Sized {
  virtual ~Sized() = default;
};

class Base {
 public:
  explicit Base(int n) : w_(ones({n})) {}

 private:
  Tensor w_;
  bool flag_ = true;
  TENDRIL_FIELDS(w_, flag_)
};

/// Lists everything, and has every kind of byte that is not a listed member's.
class Complete final : public Named,
                       public Sized,
                       public Base,
                       public std::enable_shared_from_this<Complete> {
 public:
  explicit Complete(const int& n) : Base(n), n_(n) {}

 private:
  char in_padding_of_base_ = 'a';
  const int& n_;
  std::less<> empty_;
  alignas(32) std::int16_t aligned_[3] = {1, 2, 3};
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): each class lists its own.
  TENDRIL_FIELDS(tree::base<Base>(this), in_padding_of_base_, n_, empty_, aligned_)
};

TEST_CASE("padding, virtual tables, references and an idle mutex are not lost values") {
  struct Guarded {
    explicit Guarded(int n) : w(ones({n})) {}
    Tensor w;
    std::mutex mutex;
    TENDRIL_FIELDS(w)
  };
  const int n = 2;
  CHECK_NOTHROW(save_once(std::make_shared<Complete>(n)));
  CHECK_NOTHROW(save_once(Guarded(n)));
}

}  // namespace
}  // namespace tendril::testing
