#include "net/http_client.h"

#include <atomic>
#include <deque>
#include <list>

#include "net/http_connection.h"

namespace weir {
namespace {

// Under the idle limits of load balancers and NAT gateways, which drop connections silently.
constexpr Duration kMaxIdle = 25s;
// A busy pool still moves to a host's new addresses in this time.
constexpr Duration kMaxAge = 5min;

// Every pool may have this many, so that none can be locked out by the others.
constexpr std::size_t kAssuredConnections = 32;

/// Counts toward the connections of the whole process, which leave a quarter of its descriptors
/// for jobs and files.
struct CountedConnection {
  CountedConnection() { ++count; }
  CountedConnection(const CountedConnection&) = delete;
  CountedConnection& operator=(const CountedConnection&) = delete;
  ~CountedConnection() { --count; }

  static bool exhausted() {
    static const std::size_t kMost = descriptor_limit() / 4 * 3;
    return count >= kMost;
  }

  static inline std::atomic<std::size_t> count = 0;
};

std::string serialize(const Url& url, const HttpRequest& request) {
  std::string bytes;
  bytes.reserve(256 + request.headers.lines().size() + request.body.size());
  append(bytes, request.method, ' ', url.target, " HTTP/1.1\r\nHost: ", url.authority(),
         "\r\nUser-Agent: weir/" WEIR_VERSION "\r\n", request.headers.lines());
  if (request.method != "GET") {
    append(bytes, "Content-Length: ", std::to_string(request.body.size()), "\r\n");
  }
  append(bytes, "\r\n", request.body);
  return bytes;
}

struct Call {
  std::string bytes;
  Duration timeout{};
  std::size_t max_reply = 0;
  Callback<HttpMessage> done;
};

}  // namespace

class HttpClient::Pool {
 public:
  Pool(AsioLoop& loop, HttpRoute route, ReplyBudget& budget)
      : loop_(loop), route_(std::move(route)), budget_(budget), sweep_(loop.make_timer()) {}

  void send(Call call) {
    has_room() ? start(std::move(call)) : waiting_.push_back(std::move(call));
  }

 private:
  [[nodiscard]] bool has_room() const {
    return !idle_.empty() || busy_.size() < kAssuredConnections || !CountedConnection::exhausted();
  }

  void start(Call call) {
    // The most recently used first, so that surplus connections age out.
    if (idle_.empty()) idle_.emplace_back(loop_, route_, budget_);
    const auto slot = std::prev(idle_.end());
    busy_.splice(busy_.end(), idle_, slot);
    slot->call = std::move(call);
    slot->connection.exchange(
        slot->call.bytes, slot->call.timeout, slot->call.max_reply,
        [this, slot](Result<HttpMessage> reply) { finish(slot, std::move(reply)); });
  }

  struct Slot {
    CountedConnection counted;
    Slot(AsioLoop& loop, HttpRoute& route, ReplyBudget& budget) : connection(loop, route, budget) {}
    Call call;
    HttpConnection connection;
    TimePoint idle_since;
  };

  void finish(std::list<Slot>::iterator slot, Result<HttpMessage> reply) {
    Call call = std::move(slot->call);
    const bool stale = !reply && slot->connection.was_stale();
    slot->idle_since = loop_.now();
    if (reply && slot->connection.reusable() &&
        slot->idle_since - slot->connection.opened_at() < kMaxAge) {
      idle_.splice(idle_.end(), busy_, slot);
      if (!sweep_->pending()) close_old();
    } else {
      busy_.erase(slot);
    }
    // Whatever broke this connection has most likely broken the idle ones too.
    if (!reply) idle_.clear();
    if (stale) return start(std::move(call));
    for (; !waiting_.empty() && has_room(); waiting_.pop_front())
      start(std::move(waiting_.front()));
    call.done(std::move(reply));
  }

  void close_old() {
    const TimePoint oldest_kept = loop_.now() - kMaxIdle;
    while (!idle_.empty() && idle_.front().idle_since <= oldest_kept) idle_.pop_front();
    if (idle_.empty()) return;
    sweep_->start(idle_.front().idle_since - oldest_kept, [this] { close_old(); });
  }

  AsioLoop& loop_;
  HttpRoute route_;
  ReplyBudget& budget_;
  std::unique_ptr<Timer> sweep_;
  std::list<Slot> idle_;
  std::list<Slot> busy_;
  std::deque<Call> waiting_;
};

HttpClient::HttpClient(AsioLoop& loop, HttpOptions options)
    : loop_(loop), options_(std::move(options)), budget_(std::make_unique<ReplyBudget>()) {}

HttpClient::~HttpClient() = default;

void HttpClient::send(const Url& url, const HttpRequest& request, Callback<HttpMessage> done) {
  if (!request.headers.valid()) {
    return loop_.complete(std::move(done),
                          usage_error("a header for " + url.origin() + " holds a line break",
                                      "check the credentials and tokens in use"));
  }
  auto pool = pool_for(url);
  if (!pool) return loop_.complete(std::move(done), pool.error());
  (*pool)->send({serialize(url, request), request.timeout, request.max_reply, std::move(done)});
}

Result<HttpClient::Pool*> HttpClient::pool_for(const Url& url) {
  auto& pool = pools_[url.origin()];
  if (pool) return pool.get();
  return capture([&] {
    HttpRoute route{.origin = url, .proxy = options_.proxy.proxy_for(url).or_throw()};
    if (url.tls && !tls_) tls_ = TlsContext::for_clients(options_.ca_file).or_throw();
    if (url.tls) route.tls = tls_;
    route.dialer = Dialer::to(loop_, route.proxy.value_or(url).server);
    pool = std::make_unique<Pool>(loop_, std::move(route), *budget_);
    return pool.get();
  });
}

}  // namespace weir
