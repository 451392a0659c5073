#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"

namespace weir {

struct HostPort {
  /// A name or an address, without brackets.
  std::string host;
  std::uint16_t port = 0;

  /// Reads `HOST:PORT` or `[IPV6]:PORT`. `:PORT` and `PORT` mean loopback.
  static Result<HostPort> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

/// An `http` or `https` URL.
struct Url {
  bool tls = false;
  HostPort server;
  /// Path and query, still percent-encoded.
  std::string target = "/";
  /// `user:password`, decoded.
  std::string userinfo;

  /// The error does not quote `text`, which may hold a password.
  static Result<Url> parse(std::string_view text);

  /// The value of a Host header.
  [[nodiscard]] std::string authority() const;
  /// Scheme, host and port: safe to log.
  [[nodiscard]] std::string origin() const;
};

/// Escapes everything but letters, digits and `-._~`.
std::string percent_encode(std::string_view text);

bool is_ip_address(const std::string& host);
bool is_loopback(const std::string& host);

/// Whether `host` is an address inside `network`, such as `10.0.0.0/8`.
bool is_in_network(const std::string& host, std::string_view network);

}  // namespace weir
