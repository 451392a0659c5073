#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "options.h"

namespace counter {

struct Request {
  std::string_view path;
  std::string_view amz_target;  ///< The X-Amz-Target header.
  const std::string& body;
};

struct Reply {
  std::string_view status;
  std::string body;
  std::chrono::milliseconds delay{0};  ///< How long the server holds the reply back.
};

/// Gets an empty "200 OK" reply to fill in.
using Handler = std::function<void(const Request&, Reply&)>;

/// A single-threaded HTTP/1.1 server on 127.0.0.1, with TLS if the options name a certificate.
class HttpServer {
 public:
  /// Binds the port; throws if it cannot, or if the certificate or key is unusable.
  explicit HttpServer(const Options& options);
  ~HttpServer();

  /// Such as "https://127.0.0.1:40123".
  std::string url() const;

  /// Serves until SIGINT or SIGTERM.
  void run(Handler handler);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace counter
