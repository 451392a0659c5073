#include "http_server.h"

#include <array>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <ctime>
#include <optional>
#include <utility>

#include "text.h"

namespace counter {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::use_awaitable;
using asio::ip::tcp;
using Parser = http::request_parser<http::string_body>;

constexpr std::size_t kMaxRequestBytes = 8 << 20;
constexpr std::size_t kReadBytes = 64 << 10;
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

asio::ssl::context make_tls_context(const Options& options) {
  asio::ssl::context context(asio::ssl::context::tlsv13_server);
  context.use_certificate_chain_file(options.cert_file);
  context.use_private_key_file(options.key_file, asio::ssl::context::pem);
  // One cipher, so that every client pays for the same work whatever it prefers.
  SSL_CTX_set_ciphersuites(context.native_handle(), "TLS_AES_128_GCM_SHA256");
  return context;
}

// Feeds `input` to `parser`, stopping after the header. Returns whether it needs more bytes.
bool parse_some(Parser& parser, boost::beast::flat_buffer& input) {
  boost::system::error_code error;
  input.consume(parser.put(input.data(), error));
  if (error && error != http::error::need_more) throw boost::system::system_error(error);
  return error || input.size() == 0;
}

// The Date header, formatted once a second.
class DateCache {
 public:
  std::string_view now() {
    if (const std::time_t second = std::time(nullptr); second != second_) {
      second_ = second;
      std::tm parts{};
      size_ = std::strftime(text_.data(), text_.size(), "%a, %d %b %Y %H:%M:%S GMT",
                            gmtime_r(&second, &parts));
    }
    return {text_.data(), size_};
  }

 private:
  std::time_t second_ = 0;
  std::array<char, 32> text_{};
  std::size_t size_ = 0;
};

}  // namespace

class HttpServer::Impl {
 public:
  explicit Impl(const Options& options)
      : acceptor_(io_, {asio::ip::address_v4::loopback(), options.port}) {
    if (!options.cert_file.empty()) tls_ = make_tls_context(options);
  }

  std::string url() const {
    return (tls_ ? "https://127.0.0.1:" : "http://127.0.0.1:") +
           std::to_string(acceptor_.local_endpoint().port());
  }

  void run(Handler handler) {
    handler_ = std::move(handler);
    signals_.async_wait([this](boost::system::error_code, int) { io_.stop(); });
    asio::co_spawn(io_, accept(), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
    io_.run();
  }

 private:
  asio::awaitable<void> accept() {
    for (;;) {
      tcp::socket socket = co_await acceptor_.async_accept(use_awaitable);
      asio::co_spawn(io_, serve(std::move(socket)), asio::detached);
    }
  }

  // A disconnect, a failed handshake or malformed HTTP throws, which closes the connection.
  asio::awaitable<void> serve(tcp::socket socket) {
    socket.set_option(tcp::no_delay(true));
    if (tls_) {
      asio::ssl::stream<tcp::socket> stream(std::move(socket), *tls_);
      // Asio's default frees and allocates the record buffers around every request.
      SSL_clear_mode(stream.native_handle(), SSL_MODE_RELEASE_BUFFERS);
      co_await stream.async_handshake(asio::ssl::stream_base::server, use_awaitable);
      co_await serve_requests(stream);
    } else {
      co_await serve_requests(socket);
    }
  }

  template <class Stream>
  asio::awaitable<void> serve_requests(Stream& stream) {
    asio::steady_timer timer(io_);
    boost::beast::flat_buffer input;
    std::string output;

    for (bool keep_alive = true; keep_alive;) {
      Parser parser;
      parser.body_limit(kMaxRequestBytes);
      for (bool needs_input = input.size() == 0; !parser.is_done();) {
        if (needs_input) {
          input.commit(co_await stream.async_read_some(input.prepare(kReadBytes), use_awaitable));
        }
        const bool had_header = parser.is_header_done();
        needs_input = parse_some(parser, input);
        if (!had_header && parser.is_header_done() &&
            parser.get()[http::field::expect] == "100-continue") {
          co_await asio::async_write(stream, asio::buffer(kContinue), use_awaitable);
        }
      }
      keep_alive = parser.keep_alive();
      if (const auto delay = answer(parser, output); delay.count() > 0) {
        timer.expires_after(delay);
        co_await timer.async_wait(use_awaitable);
      }
      co_await asio::async_write(stream, asio::buffer(output), use_awaitable);
    }
  }

  // Puts the whole response in `output` and returns how long to hold it back.
  std::chrono::milliseconds answer(const Parser& parser, std::string& output) {
    const auto& request = parser.get();
    reply_.status = "200 OK";
    reply_.body.clear();
    reply_.delay = {};
    handler_({request.target(), request["X-Amz-Target"], request.body()}, reply_);

    output.clear();
    append(output, "HTTP/1.1 ", reply_.status, "\r\nx-amzn-RequestId: ");
    append_uuid(output, ++replies_);
    append(output, "\r\nDate: ", date_.now(), "\r\nContent-Type: application/x-amz-json-1.0",
           "\r\nContent-Length: ", std::to_string(reply_.body.size()),
           "\r\nConnection: ", parser.keep_alive() ? "keep-alive" : "close", "\r\n\r\n",
           reply_.body);
    return reply_.delay;
  }

  std::optional<asio::ssl::context> tls_;
  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGINT, SIGTERM};
  tcp::acceptor acceptor_;
  Handler handler_;
  Reply reply_;  // Shared by all connections, so that its storage stays in the cache.
  DateCache date_;
  std::uint64_t replies_ = 0;
};

HttpServer::HttpServer(const Options& options) : impl_(std::make_unique<Impl>(options)) {}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const { return impl_->url(); }

void HttpServer::run(Handler handler) { impl_->run(std::move(handler)); }

}  // namespace counter
