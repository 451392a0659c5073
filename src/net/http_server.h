#pragma once

#include <functional>
#include <list>
#include <memory>

#include "net/http.h"
#include "net/tcp.h"

namespace weir {

/// A small HTTP/1.1 server for status pages. Connections, request sizes and the time that a
/// client may take are bounded.
class HttpServer {
 public:
  using Handler = std::function<HttpMessage(const HttpMessage& request)>;

  /// Throws Failure if it cannot listen.
  HttpServer(AsioLoop& loop, const HostPort& address, Handler handler);
  ~HttpServer();

  [[nodiscard]] HostPort address() const { return listener_->address(); }

 private:
  struct Client;
  using ClientRef = std::list<Client>::iterator;

  void accept(std::unique_ptr<Stream> stream);
  void await_request(ClientRef client);
  void read(ClientRef client);
  void respond(ClientRef client, const HttpMessage& response, bool keep_alive);

  AsioLoop& loop_;
  Handler handler_;
  std::list<Client> clients_;
  std::unique_ptr<Listener> listener_;
};

HttpMessage text_response(int status, std::string body,
                          std::string_view type = "text/plain; charset=utf-8");

}  // namespace weir
