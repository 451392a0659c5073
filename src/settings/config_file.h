#pragma once

#include <string>
#include <string_view>

#include "settings/options.h"

namespace weir {

/// Applies the text of a weir.toml. Errors name `path` and the line.
Result<void> apply_config(std::string_view text, const std::string& path, Options& options);

/// Applies the file that `path` or `WEIR_CONFIG` names, else `./weir.toml` if there is one.
Result<void> load_config(std::string path, Options& options);

}  // namespace weir
