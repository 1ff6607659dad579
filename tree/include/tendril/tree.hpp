#pragma once

// Trees: any nesting of structs and containers, with leaves at the ends. See docs/trees.md.

#include <tendril/tree/error.hpp>
#include <tendril/tree/fields.hpp>
#include <tendril/tree/flatten.hpp>
#include <tendril/tree/map.hpp>
#include <tendril/tree/node.hpp>
#include <tendril/tree/static.hpp>
#include <tendril/tree/structure.hpp>
#include <tendril/tree/traits.hpp>
#include <tendril/tree/traverse.hpp>
