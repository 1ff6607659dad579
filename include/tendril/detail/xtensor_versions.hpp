#pragma once

// The one place that knows xtensor's versions apart. From 0.26 its headers are in folders.

#if __has_include(<xtensor/containers/xarray.hpp>)

#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/containers/xfixed.hpp>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/views/xstrided_view.hpp>
#include <xtensor/views/xview.hpp>

#else

#include <cstddef>

#include <xtensor/xstorage.hpp>

// From clang 19 an svector matches two of xtensor's specialisations equally well. This one is
// better than both, and has to come before their first use.
#if defined(__clang__) && __clang_major__ >= 19
template <class X, class T, std::size_t N>
struct xt::rebind_container<X, xt::svector<T, N>> {
  using type = xt::svector<X, N>;
};
#endif

#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xfixed.hpp>
#include <xtensor/xstrided_view.hpp>
#include <xtensor/xtensor.hpp>
#include <xtensor/xview.hpp>

#endif
