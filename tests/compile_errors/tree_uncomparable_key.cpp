// expect: the keys of this map cannot be compared
#include <map>

#include <tendril/tendril.hpp>

namespace td = tendril;

class Id {
 public:
  bool operator<(const Id& other) const;

 private:
  int number_ = 0;
};

auto add(const std::map<Id, td::Tensor>& a) { return td::tree::map(std::plus(), a, a); }
