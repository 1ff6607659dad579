#pragma once

// For those who add a primitive or a device.

#include <tendril/backend/attributes.hpp>
#include <tendril/backend/builtin_attributes.hpp>
#include <tendril/backend/device_module.hpp>
#include <tendril/backend/layout.hpp>
#include <tendril/backend/primitive.hpp>
#include <tendril/backend/rules.hpp>
#include <tendril/core.hpp>
