// What the prompt has included before the first input.

#ifndef TENDRIL_REPL_PRELUDE
#define TENDRIL_REPL_PRELUDE

#include <algorithm>
#include <array>
#include <cassert>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory>
#include <numbers>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <tuple>
#include <variant>
#include <vector>

#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "guard.hpp"
#include "show.hpp"

namespace td = tendril;  // NOLINT(misc-unused-alias-decls): it is for the user.

#endif
