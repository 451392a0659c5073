#include "net/tcp.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <vector>

namespace weir {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Resolver = asio::ip::basic_resolver<tcp, Executor>;
using Endpoints = std::vector<tcp::endpoint>;

constexpr Duration kConnectTimeout = 5s;
constexpr Duration kLookupLife = 5s;

Error network_error(std::string what) {
  return {.kind = ErrorKind::transient, .what = std::move(what)};
}

class TcpDialer final : public Dialer {
 public:
  TcpDialer(AsioLoop& loop, HostPort server)
      : loop_(loop), server_(std::move(server)), resolver_(loop.context()) {}

  void dial(Callback<std::unique_ptr<Stream>> done) override {
    auto attempt = std::make_shared<Attempt>(loop_, std::move(done));
    error_code not_an_address;
    const auto address = asio::ip::make_address(server_.host, not_an_address);
    if (!not_an_address) return connect(attempt, {{address, server_.port}});
    if (loop_.now() < known_until_) return connect(attempt, known_);
    waiting_.push_back(attempt);
    if (waiting_.size() == 1) look_up();
  }

 private:
  struct Attempt {
    Attempt(AsioLoop& loop, Callback<std::unique_ptr<Stream>> callback)
        : socket(loop.context()), deadline(loop.make_timer()), done(std::move(callback)) {}
    Socket socket;
    std::unique_ptr<Timer> deadline;
    Callback<std::unique_ptr<Stream>> done;
  };

  void look_up() {
    const auto finish = [this](error_code error, const Resolver::results_type& results) {
      known_.assign(results.begin(), results.end());
      if (!error) known_until_ = loop_.now() + kLookupLife;
      for (const auto& attempt : std::exchange(waiting_, {})) {
        if (error) {
          attempt->done(network_error("cannot look up " + server_.host + ": " + error.message()));
        } else {
          connect(attempt, known_);
        }
      }
    };
    resolver_.async_resolve(server_.host, std::to_string(server_.port), Resolver::numeric_service,
                            lifetime_.guard(finish));
  }

  void connect(const std::shared_ptr<Attempt>& attempt, Endpoints endpoints) {
    attempt->deadline->start(kConnectTimeout, [socket = &attempt->socket] { socket->close(); });
    const tcp::endpoint first = endpoints.front();
    auto finish = [this, attempt, endpoints = std::move(endpoints)](error_code error) {
      attempt->deadline->cancel();
      if (!attempt->socket.is_open() && (!error || error == asio::error::operation_aborted)) {
        error = asio::error::timed_out;
      }
      if (!error) return attempt->done(Stream::adopt(loop_, Descriptor(attempt->socket.release())));
      attempt->socket.close();
      // Later connections should not wait for the same dead address first.
      if (known_.size() > 1) std::erase(known_, endpoints.front());
      if (endpoints.size() > 1) return connect(attempt, {endpoints.begin() + 1, endpoints.end()});
      known_until_ = {};
      attempt->done(network_error("cannot connect: " + error.message()));
    };
    attempt->socket.async_connect(first, lifetime_.guard(std::move(finish)));
  }

  AsioLoop& loop_;
  HostPort server_;
  Resolver resolver_;
  Endpoints known_;
  TimePoint known_until_;
  std::vector<std::shared_ptr<Attempt>> waiting_;
  Lifetime lifetime_;
};

class TcpListener final : public Listener {
 public:
  TcpListener(AsioLoop& loop, const tcp::endpoint& endpoint, Handler handler)
      : loop_(loop), acceptor_(loop.context(), endpoint), handler_(std::move(handler)) {
    accept();
  }

  [[nodiscard]] HostPort address() const override {
    const tcp::endpoint endpoint = acceptor_.local_endpoint();
    return {endpoint.address().to_string(), endpoint.port()};
  }

 private:
  void accept() {
    acceptor_.async_accept(lifetime_.guard([this](error_code error, Socket socket) {
      // Most likely out of descriptors, so trying again at once would spin.
      if (error) return loop_.after(100ms, lifetime_.guard([this] { accept(); }));
      accept();
      handler_(Stream::adopt(loop_, Descriptor(socket.release())));
    }));
  }

  AsioLoop& loop_;
  asio::basic_socket_acceptor<tcp, Executor> acceptor_;
  Handler handler_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Dialer> Dialer::to(AsioLoop& loop, HostPort server) {
  return std::make_unique<TcpDialer>(loop, std::move(server));
}

Result<std::unique_ptr<Listener>> Listener::on(AsioLoop& loop, const HostPort& address,
                                               Handler handler) {
  try {
    const auto found =
        Resolver(loop.context())
            .resolve(address.host, std::to_string(address.port), Resolver::numeric_service);
    return {std::make_unique<TcpListener>(loop, *found.begin(), std::move(handler))};
  } catch (const boost::system::system_error& error) {
    return Error{.what = "cannot listen on " + address.text() + ": " + error.code().message()};
  }
}

}  // namespace weir
