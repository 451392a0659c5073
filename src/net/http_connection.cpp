#include "net/http_connection.h"

#include <fmt/core.h>

namespace weir {
namespace {

constexpr std::size_t kLargeReply = 32 * kKiB;
constexpr std::size_t kLargeReplyBudget = 12 * kMiB;
constexpr Duration kConnectTimeout = 15s;

}  // namespace

void ReplyBudget::request(std::size_t bytes, std::function<void(Share)> granted) {
  waiting_.emplace_back(bytes, std::move(granted));
  grant();
}

void ReplyBudget::grant() {
  while (!waiting_.empty() && (used_ == 0 || used_ + waiting_.front().first <= kLargeReplyBudget)) {
    const auto [bytes, granted] = std::move(waiting_.front());
    waiting_.pop_front();
    used_ += bytes;
    granted(Share(this, lifetime_.guard([this, size = bytes](void*) {
      used_ -= size;
      grant();
    })));
  }
}

HttpConnection::HttpConnection(AsioLoop& loop, HttpRoute& route, ReplyBudget& budget)
    : loop_(loop),
      route_(route),
      budget_(budget),
      opened_at_(loop.now()),
      deadline_(loop.make_timer()) {}

void HttpConnection::exchange(std::string_view request, Duration timeout, std::size_t max_reply,
                              Callback<HttpMessage> done) {
  request_ = request;
  timeout_ = timeout;
  max_reply_ = max_reply;
  done_ = std::move(done);
  sent_ = answered_ = reusable_ = false;
  ++exchanges_;
  stream_ ? send_request() : connect();
}

void HttpConnection::connect() {
  const Duration allowed = std::min(timeout_, kConnectTimeout);
  deadline_->start(allowed, [this, allowed] {
    abort({.kind = ErrorKind::transient, .what = "cannot connect in " + format_duration(allowed)});
  });
  route_.dialer->dial(lifetime_.guard([this](Result<std::unique_ptr<Stream>> stream) {
    if (!stream) return abort(route_.proxy ? stream.error().within("proxy") : stream.error());
    stream_ = std::move(*stream);
    if (route_.proxy) return open_tunnel();
    route_.tls ? start_tls() : send_request();
  }));
}

void HttpConnection::open_tunnel() {
  const std::string server = route_.origin.server.text();
  append(tunnel_request_, "CONNECT ", server, " HTTP/1.1\r\nHost: ", server, "\r\n");
  if (route_.proxy && !route_.proxy->userinfo.empty()) {
    append(tunnel_request_, "Proxy-Authorization: Basic ", to_base64(route_.proxy->userinfo),
           "\r\n");
  }
  tunnel_request_ += "\r\n";
  parser_ = HttpParser::for_response(kLargeReply, /*head_only=*/true);
  after_reply_ = &HttpConnection::check_tunnel;
  write_then_read(tunnel_request_);
}

void HttpConnection::check_tunnel() {
  const int status = parser_->take().status;
  if (status / 100 == 2) return start_tls();
  abort({.kind = status >= 500 ? ErrorKind::transient : ErrorKind::denied,
         .what = fmt::format("the proxy refused the connection with HTTP {}", status),
         .hint = "check HTTPS_PROXY and NO_PROXY"});
}

void HttpConnection::start_tls() {
  stream_->start_tls(
      route_.tls->session_for(route_.origin.server.host),
      [this](const Result<void>& secured) { secured ? send_request() : abort(secured.error()); });
}

void HttpConnection::send_request() {
  deadline_->start(timeout_, [this] {
    timed_out_ = true;
    abort({.kind = ErrorKind::transient, .what = "no answer in " + format_duration(timeout_)});
  });
  sent_ = true;
  parser_ = HttpParser::for_response(max_reply_);
  after_reply_ = &HttpConnection::finish;
  write_then_read(request_);
}

// A server that refuses a request may close before it has read it all. Its reply says why, so a
// failed write is followed by a read like any other.
void HttpConnection::write_then_read(std::string_view bytes) {
  stream_->write(bytes, [this](const Result<void>& /*written*/) { read_reply(); });
}

void HttpConnection::read_reply() {
  stream_->read([this](const Result<std::string_view>& bytes) {
    bytes ? take_bytes(*bytes) : abort(bytes.error());
  });
}

void HttpConnection::take_bytes(std::string_view bytes) {
  answered_ = answered_ || !bytes.empty();
  const auto whole = parser_->feed(bytes);
  if (!whole) return abort(whole.error());
  if (*whole) return (this->*after_reply_)();

  const std::size_t length = parser_->announced_length().value_or(0);
  if (share_ || length < kLargeReply) return read_reply();
  budget_.request(length, lifetime_.guard([this](ReplyBudget::Share share) {
    share_ = std::move(share);
    read_reply();
  }));
}

void HttpConnection::finish() {
  HttpMessage reply = parser_->take();
  if (reply.status < 200) return skip_interim_reply();
  deadline_->cancel();
  reusable_ = parser_->reusable() && reply.status != 413;
  parser_.reset();
  share_.reset();
  std::exchange(done_, nullptr)(std::move(reply));
}

// On a later turn, so that a flood of them cannot overflow the stack or hold off the deadline.
void HttpConnection::skip_interim_reply() {
  std::string rest = std::exchange(parser_, HttpParser::for_response(max_reply_))->rest();
  if (rest.empty()) return read_reply();
  loop_.post(lifetime_.guard([this, rest = std::move(rest)] { take_bytes(rest); }));
}

void HttpConnection::abort(Error error) {
  deadline_->cancel();
  error.in_doubt = sent_;
  std::exchange(done_, nullptr)(error.within(route_.origin.origin()));
}

}  // namespace weir
