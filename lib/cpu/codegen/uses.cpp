#include "cpu/codegen/uses.hpp"

#include <algorithm>

#include "scalar/builder.hpp"

namespace tendril::detail::cpu {

using namespace scalar;

Uses::Uses(const Code& code)
    : code_(code),
      births_(code.instructions.size()),
      times_(code.instructions.size()),
      outside_(code.regions.size()) {
  visit(0);
}

std::int32_t Uses::next(Ref ref, std::int32_t now) const {
  const auto found = std::ranges::lower_bound(times_[ref], now);
  return found == times_[ref].end() ? kNever : *found;
}

void Uses::visit(std::int64_t number) {
  const Region& region = code_.regions[number];
  const std::int32_t start = now_;
  Refs& outside = outside_[number];
  const auto read = [&](Ref ref) {
    if (ref != kNone) {
      times_[ref].push_back(now_);
      if (births_[ref] < start) {
        outside.push_back(ref);
      }
    }
  };
  for (const Ref variable : variables_of(region)) {
    births_[variable] = start;
  }
  if (region.counter != kNone) {
    births_[region.counter] = start;
  }
  read(region.kind == Region::Kind::repeated ? region.carries[0].variable : region.condition);
  for (const Ref ref : region.body) {
    births_[ref] = ++now_;
    std::ranges::for_each(code_[ref].in, read);
    if (code_[ref].op == Op::region) {
      const Region& inner = code_.region_of(code_[ref]);
      for (const Carry& carry : inner.carries) {
        read(carry.first);
      }
      visit(code_[ref].immediate);
      std::ranges::for_each(outside_[code_[ref].immediate], read);
      for (const Carry& carry : inner.carries) {
        births_[carry.result] = now_;
      }
    }
  }
  ++now_;
  read(region.counter);
  for (const Carry& carry : region.carries) {
    read(carry.next);
  }
  std::ranges::sort(outside);
  outside.erase(std::ranges::unique(outside).begin(), outside.end());
}

}  // namespace tendril::detail::cpu
