#include "net/http_server.h"

#include <fmt/core.h>

#include <boost/beast/http/status.hpp>

#include "core/text.h"

namespace weir {
namespace {

constexpr std::size_t kMaxClients = 64;
constexpr std::size_t kMaxRequestBody = 16 * kKiB;
constexpr Duration kClientTimeout = 30s;

}  // namespace

struct HttpServer::Client {
  std::string output;
  std::unique_ptr<Stream> stream;
  std::unique_ptr<Timer> deadline;
  std::unique_ptr<HttpParser> parser;
};

HttpServer::HttpServer(AsioLoop& loop, const HostPort& address, Handler handler)
    : loop_(loop),
      handler_(std::move(handler)),
      listener_(Listener::on(loop, address, [this](std::unique_ptr<Stream> stream) {
                  accept(std::move(stream));
                }).or_throw()) {}

HttpServer::~HttpServer() = default;

void HttpServer::accept(std::unique_ptr<Stream> stream) {
  // The oldest makes way, so that idle connections cannot lock a health check out.
  if (clients_.size() == kMaxClients) clients_.pop_front();
  clients_.push_back({.stream = std::move(stream), .deadline = loop_.make_timer()});
  await_request(std::prev(clients_.end()));
}

void HttpServer::await_request(ClientRef client) {
  client->parser = HttpParser::for_request(kMaxRequestBody);
  client->deadline->start(kClientTimeout, [this, client] { clients_.erase(client); });
  read(client);
}

void HttpServer::read(ClientRef client) {
  client->stream->read([this, client](const Result<std::string_view>& bytes) {
    if (!bytes || bytes->empty()) {
      clients_.erase(client);
      return;
    }
    const auto whole = client->parser->feed(*bytes);
    if (!whole) return respond(client, text_response(400, whole.error().what + "\n"), false);
    if (!*whole) return read(client);
    const HttpMessage request = client->parser->take();
    HttpMessage response = handler_(request);
    response.method = request.method;
    respond(client, response, client->parser->reusable());
  });
}

void HttpServer::respond(ClientRef client, const HttpMessage& response, bool keep_alive) {
  namespace http = boost::beast::http;
  const std::string_view reason = http::obsolete_reason(static_cast<http::status>(response.status));
  client->output = fmt::format("HTTP/1.1 {} {}\r\n{}{}Content-Length: {}\r\n\r\n", response.status,
                               reason, response.headers.lines(),
                               keep_alive ? "" : "Connection: close\r\n", response.body.size());
  if (response.method != "HEAD") client->output += response.body;
  client->stream->write(client->output, [this, client, keep_alive](const Result<void>& written) {
    if (written && keep_alive) return await_request(client);
    clients_.erase(client);
  });
}

HttpMessage text_response(int status, std::string body, std::string_view type) {
  HttpMessage response{.status = status, .body = std::move(body)};
  response.headers.add("Content-Type", type);
  return response;
}

}  // namespace weir
