#pragma once

// For those who add a device, a kernel or a primitive.

#include <tendril/backend/attributes.hpp>
#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/backend/device_module.hpp>
#include <tendril/backend/kernels.hpp>
#include <tendril/backend/layout.hpp>
#include <tendril/backend/primitive.hpp>
#include <tendril/backend/rules.hpp>
#include <tendril/core.hpp>
