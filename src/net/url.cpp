#include "net/url.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "core/text.h"

namespace weir {
namespace {

std::uint16_t default_port(bool tls) { return tls ? 443 : 80; }

std::string bracketed(const std::string& host) {
  return host.find(':') == std::string::npos ? host : "[" + host + "]";
}

/// Four or sixteen bytes, or none if `host` is a name.
std::string address_bytes(const std::string& host) {
  std::array<char, 16> bytes{};
  if (inet_pton(AF_INET, host.c_str(), bytes.data()) == 1) return {bytes.data(), 4};
  if (inet_pton(AF_INET6, host.c_str(), bytes.data()) == 1) return {bytes.data(), 16};
  return {};
}

}  // namespace

Result<HostPort> HostPort::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!port || !is_alphanumeric(host, ".:-_")) {
    return usage_error(fmt::format("'{}' is not HOST:PORT", text), "write it as 127.0.0.1:9090");
  }
  return HostPort{std::string(host.empty() ? "127.0.0.1" : host), *port};
}

std::string HostPort::text() const { return fmt::format("{}:{}", bracketed(host), port); }

Result<Url> Url::parse(std::string_view text) {
  const Error invalid = usage_error("not a valid URL", "write it as https://HOST[:PORT][/PATH]");
  const auto parsed = boost::urls::parse_uri(text);
  if (!parsed) return invalid;
  const bool tls = parsed->scheme_id() == boost::urls::scheme::https;
  if (!tls && parsed->scheme_id() != boost::urls::scheme::http) return invalid;

  Url url{.tls = tls, .userinfo = parsed->userinfo()};
  url.server.host = to_lower(parsed->host_address());
  url.server.port = parsed->has_port() ? parsed->port_number() : default_port(tls);
  if (url.server.host.empty() || !is_alphanumeric(url.server.host, ".:-_")) return invalid;
  if (url.server.port == 0) return invalid;
  if (!parsed->encoded_path().empty()) url.target = std::string_view(parsed->encoded_path());
  if (parsed->has_query()) append(url.target, '?', std::string_view(parsed->encoded_query()));
  return url;
}

std::string Url::authority() const {
  return server.port == default_port(tls) ? bracketed(server.host) : server.text();
}

std::string Url::origin() const { return (tls ? "https://" : "http://") + authority(); }

std::string percent_encode(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

bool is_ip_address(const std::string& host) { return !address_bytes(host).empty(); }

bool is_loopback(const std::string& host) {
  return host == "localhost" || is_in_network(host, "127.0.0.0/8") ||
         is_in_network(host, "::1/128");
}

bool is_in_network(const std::string& host, std::string_view network) {
  const auto [base, length] = cut(network, '/');
  const std::string ours = address_bytes(host);
  const std::string theirs = address_bytes(std::string(base));
  const auto bits = parse_number<std::size_t>(length);
  if (!bits || ours.empty() || ours.size() != theirs.size() || *bits > ours.size() * 8)
    return false;
  for (std::size_t bit = 0; bit < *bits; ++bit) {
    if (((ours[bit / 8] ^ theirs[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

}  // namespace weir
