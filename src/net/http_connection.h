#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "core/text.h"
#include "net/http.h"
#include "net/tcp.h"

namespace weir {

/// Limits the memory of large replies being read at once. The others wait in their sockets.
class ReplyBudget {
 public:
  /// Holds its bytes until it is destroyed.
  using Share = std::shared_ptr<void>;

  /// Calls `granted` once `bytes` fit, or when nothing else holds a share.
  void request(std::size_t bytes, std::function<void(Share)> granted);

 private:
  void grant();

  std::size_t used_ = 0;
  std::deque<std::pair<std::size_t, std::function<void(Share)>>> waiting_;
  Lifetime lifetime_;
};

/// How connections to one origin are made.
struct HttpRoute {
  Url origin;
  std::optional<Url> proxy;
  std::shared_ptr<TlsContext> tls;
  /// To the proxy if there is one, else to the origin.
  std::unique_ptr<Dialer> dialer;
};

/// One client connection. It carries one exchange at a time, and connects on the first.
class HttpConnection {
 public:
  HttpConnection(AsioLoop& loop, HttpRoute& route, ReplyBudget& budget);

  /// `request` is the bytes to write, and must stay valid until `done`. Connecting and the
  /// exchange itself each get `timeout`. After a failure, `done` must destroy the connection.
  void exchange(std::string_view request, Duration timeout, std::size_t max_reply,
                Callback<HttpMessage> done);

  /// After a success: whether it can carry another exchange.
  [[nodiscard]] bool reusable() const { return reusable_; }

  /// After a failure: whether the server had closed it while it lay idle.
  [[nodiscard]] bool was_stale() const { return exchanges_ > 1 && !answered_ && !timed_out_; }

  [[nodiscard]] TimePoint opened_at() const { return opened_at_; }

 private:
  using Step = void (HttpConnection::*)();

  void connect();
  void open_tunnel();
  void check_tunnel();
  void start_tls();
  void send_request();
  void write_then_read(std::string_view bytes);
  void read_reply();
  void take_bytes(std::string_view bytes);
  void finish();
  void skip_interim_reply();
  void abort(Error error);

  AsioLoop& loop_;
  HttpRoute& route_;
  ReplyBudget& budget_;
  TimePoint opened_at_;
  std::unique_ptr<Timer> deadline_;
  std::unique_ptr<Stream> stream_;
  std::string tunnel_request_;
  std::size_t exchanges_ = 0;
  bool reusable_ = false;

  // The exchange under way.
  std::string_view request_;
  Duration timeout_{};
  std::size_t max_reply_ = 0;
  Callback<HttpMessage> done_;
  std::unique_ptr<HttpParser> parser_;
  Step after_reply_ = nullptr;
  ReplyBudget::Share share_;
  bool sent_ = false;
  bool answered_ = false;
  bool timed_out_ = false;
  Lifetime lifetime_;
};

}  // namespace weir
