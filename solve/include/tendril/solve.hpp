#pragma once

// Solvers for ODEs, fits, minima, roots and linear systems. Each takes trees, and works under every
// transform. Parameters reach a function by capture, and derivatives follow them.

#include <tendril/solve/driver.hpp>
#include <tendril/solve/least_squares.hpp>
#include <tendril/solve/linear.hpp>
#include <tendril/solve/minimize.hpp>
#include <tendril/solve/ode.hpp>
#include <tendril/solve/root.hpp>
