#pragma once

// Tensors and trees in .npy, .npz and .safetensors files.

#include <tendril/io/load.hpp>
#include <tendril/io/save.hpp>
