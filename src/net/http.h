#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/error.h"

namespace weir {

/// Header lines, kept as they go on the wire.
class Headers {
 public:
  /// A value with a line break is dropped and spoils the whole, so it cannot smuggle a header.
  void add(std::string_view name, std::string_view value);

  /// The first value of that name in any letter case, or an empty one.
  [[nodiscard]] std::string_view get(std::string_view name) const;

  [[nodiscard]] bool valid() const { return valid_; }
  [[nodiscard]] const std::string& lines() const { return lines_; }

 private:
  std::string lines_;
  bool valid_ = true;
};

/// A request or a response.
struct HttpMessage {
  std::string method;
  std::string target;
  int status = 0;
  Headers headers;
  std::string body;
};

/// Assembles one message from the bytes of a connection.
class HttpParser {
 public:
  static std::unique_ptr<HttpParser> for_request(std::size_t max_body);
  /// With `head_only`, as after CONNECT, a body is not waited for.
  static std::unique_ptr<HttpParser> for_response(std::size_t max_body, bool head_only = false);

  virtual ~HttpParser() = default;

  /// Takes more bytes, none meaning that the peer has closed. True once the message is whole.
  virtual Result<bool> feed(std::string_view bytes) = 0;

  /// The length that the head announced for the body, once it is known.
  [[nodiscard]] virtual std::optional<std::size_t> announced_length() const = 0;

  /// Whether the connection can carry another message after this whole one.
  [[nodiscard]] virtual bool reusable() const = 0;

  /// Bytes that came after the whole message.
  [[nodiscard]] virtual std::string rest() const = 0;

  virtual HttpMessage take() = 0;
};

}  // namespace weir
