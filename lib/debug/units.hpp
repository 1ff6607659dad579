#pragma once

#include <string>

// Quantities as reports print them: three digits and a unit, such as "1.5 KiB" or "20.1 us".

namespace tendril::detail {

std::string bytes_text(double bytes);
std::string seconds_text(double seconds);

}  // namespace tendril::detail
