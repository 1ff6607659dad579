#pragma once

namespace tendril::detail {

/// Whether this thread is recording a function for export_c, whose code can allocate nothing and
/// cannot start again.
bool is_exporting();

}  // namespace tendril::detail
