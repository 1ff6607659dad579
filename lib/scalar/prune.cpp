#include "scalar/prune.hpp"

namespace tendril::detail::scalar {
namespace {

class Pruner {
 public:
  explicit Pruner(Code& code)
      : code_(code),
        is_live_(code.instructions.size()),
        enclosing_(code.instructions.size(), kNone),
        carries_(code.instructions.size()) {}

  void run() {
    survey(code_.regions[0], kNone);
    while (!waiting_.empty()) {
      const Ref ref = waiting_.back();
      waiting_.pop_back();
      need_all_for(ref);
    }
    for (Region& region : code_.regions) {
      std::erase_if(region.body, [&](Ref ref) { return !is_live_[ref]; });
      std::erase_if(region.carries, [&](const Carry& carry) { return !is_live_[carry.variable]; });
    }
  }

 private:
  void need(Ref ref) {
    if (ref != kNone && !is_live_[ref]) {
      is_live_[ref] = true;
      waiting_.push_back(ref);
    }
  }

  /// `owner` is the instruction that runs the region.
  void survey(const Region& region, Ref owner) {
    for (const Carry& carry : region.carries) {
      enclosing_[carry.variable] = owner;
      carries_[carry.variable] = carries_[carry.result] = &carry;
    }
    for (const Ref ref : region.body) {
      enclosing_[ref] = owner;
      if (code_[ref].op == Op::region) {
        survey(code_.region_of(code_[ref]), ref);
      } else if (code_[ref].op == Op::store || code_[ref].op == Op::check) {
        need(ref);
      }
    }
  }

  void need_all_for(Ref ref) {
    need(enclosing_[ref]);
    for (const Ref operand : code_[ref].in) {
      need(operand);
    }
    if (const Carry* carry = carries_[ref]) {
      need(carry->variable);
      need(carry->first);
      need(carry->next);
    }
    if (code_[ref].op == Op::region) {
      const Region& region = code_.region_of(code_[ref]);
      need(region.kind == Region::Kind::repeated ? region.carries[0].variable : region.condition);
    }
  }

  Code& code_;
  std::vector<bool> is_live_;
  Refs enclosing_;
  /// For the variables and results of carries.
  std::vector<const Carry*> carries_;
  Refs waiting_;
};

}  // namespace

void prune(Code& code) { Pruner(code).run(); }

}  // namespace tendril::detail::scalar
