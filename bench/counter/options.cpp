#include "options.h"

#include <stdexcept>

#include "text.h"

namespace counter {
namespace {

template <class Number>
Number parse_flag(const std::string& flag, const std::string& value) {
  if (const auto number = parse_number<Number>(value)) return *number;
  throw std::invalid_argument("bad value for " + flag + ": " + value);
}

void set_option(Options& options, const std::string& flag, const std::string& value) {
  if (flag == "--port") {
    options.port = parse_flag<std::uint16_t>(flag, value);
  } else if (flag == "--messages") {
    options.messages = parse_flag<std::uint64_t>(flag, value);
  } else if (flag == "--bodies") {
    options.bodies_file = value;
  } else if (flag == "--queues") {
    options.queues = parse_flag<std::uint32_t>(flag, value);
  } else if (flag == "--delay-ms") {
    options.delay = std::chrono::milliseconds(parse_flag<std::uint32_t>(flag, value));
  } else if (flag == "--cert") {
    options.cert_file = value;
  } else if (flag == "--key") {
    options.key_file = value;
  } else {
    throw std::invalid_argument("unknown flag " + flag);
  }
}

}  // namespace

Options parse_options(std::span<char* const> arguments) {
  Options options;
  for (std::size_t i = 0; i < arguments.size(); i += 2) {
    const std::string flag = arguments[i];
    if (i + 1 == arguments.size()) throw std::invalid_argument("missing value for " + flag);
    set_option(options, flag, arguments[i + 1]);
  }
  if (options.cert_file.empty() != options.key_file.empty()) {
    throw std::invalid_argument("--cert and --key go together");
  }
  return options;
}

}  // namespace counter
