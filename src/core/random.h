#pragma once

#include <cstddef>
#include <string>

namespace weir {

/// Bytes from the kernel's generator, for ids that must not collide.
std::string random_bytes(std::size_t count);

/// Uniform in [0, 1).
double random_fraction();

}  // namespace weir
