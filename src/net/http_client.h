#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/text.h"
#include "net/asio_loop.h"
#include "net/http.h"
#include "net/proxy.h"
#include "net/url.h"

namespace weir {

class ReplyBudget;
class TlsContext;

struct HttpRequest {
  std::string_view method = "GET";
  /// Host and Content-Length are added.
  Headers headers;
  std::string_view body;
  Duration timeout = 20s;
  std::size_t max_reply = kMiB;
};

struct HttpOptions {
  /// The roots to trust in place of the system's.
  std::string ca_file;
  ProxyRules proxy;
};

/// An HTTP/1.1 client with a keep-alive pool per origin. It opens a connection for each request
/// in flight, as far as descriptors allow, so callers bound those.
class HttpClient {
 public:
  HttpClient(AsioLoop& loop, HttpOptions options);
  ~HttpClient();

  /// Any status is a success here. A request that meets a connection which the server has
  /// already closed is repeated on a new one; nothing else is retried.
  void send(const Url& url, const HttpRequest& request, Callback<HttpMessage> done);

 private:
  class Pool;
  Result<Pool*> pool_for(const Url& url);

  AsioLoop& loop_;
  HttpOptions options_;
  std::shared_ptr<TlsContext> tls_;
  std::map<std::string, std::unique_ptr<Pool>> pools_;
  // Destroyed first, so that closing one connection does not wake another.
  std::unique_ptr<ReplyBudget> budget_;
};

}  // namespace weir
