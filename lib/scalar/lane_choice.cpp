#include "scalar/lane_choice.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tendril::detail::scalar {
namespace {

class Chooser {
 public:
  Chooser(const Code& code, const Target& target)
      : code_(code), target_(target), variation_(code), choices_(code.regions.size()) {}

  std::vector<LaneChoice> run() && {
    choose(0);
    return std::move(choices_);
  }

 private:
  /// `lanes` is what it has if it varies.
  double time_of(Ref ref, int lanes) const {
    const Instruction& it = code_[ref];
    if (it.op <= Op::variable) {
      return 0;
    }
    const bool moves = it.op == Op::load || it.op == Op::store;
    lanes = it.type != Type::index && variation_.varies(moves ? it.in[0] : ref) ? lanes : 1;
    const double vectors = std::ceil(1.0 * lanes * width_of(it.type) / target_.hardware_bytes);
    const bool divides = it.op == Op::divide || it.op == Op::divide_unsigned;
    double time = vectors;
    if (moves && lanes > 1 &&
        (it.from != it.type || variation_.step_of(it.in[0]) != width_of(it.type))) {
      time = 2.0 * lanes;
    } else if (!is_real(it.type) && (divides || (it.op == Op::multiply && it.type == Type::i64))) {
      time = 10.0 * lanes;
    } else if (divides || it.op == Op::sqrt) {
      time = 6 * vectors;
    } else if (it.op == Op::call) {
      time = 50 + 20 * vectors;
    }
    return target_.overhead + time;
  }

  /// For one iteration, or for one vector of them.
  double time_of_body(const Region& region, int lanes) const {
    double time = target_.overhead + 1;
    for (const Ref ref : region.body) {
      if (code_[ref].op != Op::region) {
        time += time_of(ref, lanes);
      } else if (lanes == 1) {
        time += choices_[code_[ref].immediate].time;
      } else {
        const Region& inner = code_.region_of(code_[ref]);
        time += runs_of(inner) * time_of_body(inner, lanes);
      }
    }
    return time;
  }

  void choose(std::int64_t number) {
    const Region& region = code_.regions[number];
    for (const Ref ref : region.body) {
      if (code_[ref].op == Op::region) {
        choose(code_[ref].immediate);
      }
    }
    LaneChoice& best = choices_[number];
    best.time = runs_of(region) * time_of_body(region, 1);
    if (!region.is_independent || !region.allows_lanes || target_.vector_bytes == 0) {
      return;
    }
    const int widest = variation_.follow(region);
    const auto lanes =
        widest == 0
            ? 1
            : static_cast<int>(std::min<std::int64_t>(target_.vector_bytes / widest, region.count));
    if (lanes > 1) {
      const double to_gather =
          (target_.overhead + 3) * std::log2(lanes) * static_cast<double>(region.carries.size());
      const double time =
          std::ceil(runs_of(region) / lanes) * time_of_body(region, lanes) + to_gather;
      best = time < best.time ? LaneChoice{lanes, time} : best;
    }
    variation_.forget();
  }

  const Code& code_;
  const Target& target_;
  Variation variation_;
  std::vector<LaneChoice> choices_;
};

}  // namespace

double runs_of(const Region& region) {
  switch (region.kind) {
    case Region::Kind::counted:
      return static_cast<double>(region.count);
    case Region::Kind::repeated:
      return kLikelySteps;
    case Region::Kind::branch:
      break;
  }
  return region.is_rare ? 0 : 1;
}

void Variation::forget() {
  for (const Ref ref : varying_) {
    steps_[ref] = 0;
  }
  varying_.clear();
}

int Variation::follow(const Region& loop) {
  forget();
  widest_ = 4;
  is_possible_ = true;
  set(loop.counter, 1);
  for (const Carry& carry : loop.carries) {
    set(carry.variable, kIrregular);
  }
  for (const Ref ref : loop.body) {
    visit(ref);
  }
  return is_possible_ ? widest_ : 0;
}

bool Variation::set(Ref ref, std::int64_t step) {
  if (step == 0 || steps_[ref] == step) {
    return false;
  }
  steps_[ref] = step;
  varying_.push_back(ref);
  widest_ = step == kIrregular ? std::max(widest_, width_of(code_[ref].type)) : widest_;
  return true;
}

void Variation::visit(Ref ref) {
  const Instruction& it = code_[ref];
  const std::int64_t a = step_of(it.in[0]);
  const std::int64_t b = step_of(it.in[1]);
  if (it.op == Op::region) {
    visit(code_.region_of(it));
  } else if ((it.op == Op::advance || it.op == Op::pin) && a != kIrregular && b != kIrregular) {
    set(ref, a + b * it.immediate);
  } else if (a != 0 || b != 0 || varies(it.in[2]) || it.op == Op::check) {
    // A check may have to leave some lanes out.
    set(ref, kIrregular);
    is_possible_ = is_possible_ && (it.op != Op::store || a != 0);
  }
}

void Variation::visit(const Region& region) {
  const auto spread_over_carries = [&] {
    // Lanes that leave a loop or skip a branch keep their own values.
    const bool diverges = varies(region.kind == Region::Kind::repeated ? region.carries[0].variable
                                                                       : region.condition);
    bool grew = false;
    for (const Carry& carry : region.carries) {
      if (diverges || varies(carry.first) || varies(carry.next)) {
        grew = set(carry.variable, kIrregular) || grew;
        set(carry.result, kIrregular);
        is_possible_ = is_possible_ && code_[carry.variable].type != Type::index;
      }
    }
    return grew;
  };
  spread_over_carries();
  for (bool grew = true; grew; grew = spread_over_carries()) {
    for (const Ref ref : region.body) {
      visit(ref);
    }
  }
}

std::vector<LaneChoice> choose_lanes(const Code& code, const Target& target) {
  return Chooser(code, target).run();
}

}  // namespace tendril::detail::scalar
