#pragma once

// Mutable state that passes through the transforms.

#include <tendril/state/filter.hpp>
#include <tendril/state/flag.hpp>
#include <tendril/state/rngs.hpp>
#include <tendril/state/split.hpp>
#include <tendril/state/state.hpp>
#include <tendril/state/state_axes.hpp>
#include <tendril/state/variable.hpp>
