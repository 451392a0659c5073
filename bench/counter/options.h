#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace counter {

inline constexpr std::string_view kUsage = R"(usage: sqs-counter [FLAG VALUE]...
  --port P       port on 127.0.0.1; 0 picks a free one (default 0)
  --messages N   messages that ReceiveMessage hands out in all (default 0)
  --bodies FILE  their bodies, one per line, cycled (default: 200 times 'x')
  --queues N     queues that ListQueues reports (default 1)
  --delay-ms D   latency added to every SQS request (default 0)
  --cert FILE    serve TLS 1.3 with this PEM certificate chain
  --key FILE     the PEM private key for --cert

Prints "listening on URL" when ready. GET /stats returns the counters as JSON.
)";

/// The command line, as `kUsage` describes it.
struct Options {
  std::uint16_t port = 0;
  std::uint64_t messages = 0;
  std::string bodies_file;
  std::uint32_t queues = 1;
  std::chrono::milliseconds delay{0};
  std::string cert_file;
  std::string key_file;
};

/// Takes the arguments after the program's name. Throws `std::invalid_argument` on bad usage.
Options parse_options(std::span<char* const> arguments);

}  // namespace counter
