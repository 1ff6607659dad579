#pragma once

// Layers, losses and optimizers, with all of <tendril/tendril.hpp>.

#include <tendril/nn/attention.hpp>
#include <tendril/tendril.hpp>
