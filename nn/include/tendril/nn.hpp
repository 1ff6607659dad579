#pragma once

// Layers, losses and optimizers, with all of <tendril/tendril.hpp>.

#include <tendril/nn/attention.hpp>
#include <tendril/nn/cast.hpp>
#include <tendril/nn/conv.hpp>
#include <tendril/nn/dropout.hpp>
#include <tendril/nn/evoformer.hpp>
#include <tendril/nn/gated_mlp.hpp>
#include <tendril/nn/init.hpp>
#include <tendril/nn/key_value_cache.hpp>
#include <tendril/nn/linear.hpp>
#include <tendril/nn/lora.hpp>
#include <tendril/nn/losses.hpp>
#include <tendril/nn/mode.hpp>
#include <tendril/nn/multi_head_attention.hpp>
#include <tendril/nn/normalization.hpp>
#include <tendril/nn/quantize.hpp>
#include <tendril/nn/recurrent.hpp>
#include <tendril/nn/rotary.hpp>
#include <tendril/nn/sequential.hpp>
#include <tendril/nn/shapes_only.hpp>
#include <tendril/nn/summary.hpp>
#include <tendril/optim/clipping.hpp>
#include <tendril/optim/loss_scale.hpp>
#include <tendril/optim/optimizers.hpp>
#include <tendril/tendril.hpp>
