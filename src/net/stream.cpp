// OpenSSL works on the socket itself here, and all streams of a thread read into one buffer.
// asio::ssl::stream copies every byte twice more and keeps 68 KiB of buffers per connection,
// which at 500 connections would be most of our memory.

#include "net/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <cerrno>
#include <span>
#include <vector>

#include "core/text.h"

namespace weir {
namespace {

namespace asio = boost::asio;
using Wait = asio::posix::descriptor_base::wait_type;

/// What one non-blocking call achieved.
struct Progress {
  std::size_t bytes = 0;
  /// Set if the call must be repeated once the socket is ready.
  std::optional<Wait> wait;
};

/// OpenSSL blames a call for any error that is left on its thread. Looking is cheaper than
/// clearing.
void forget_tls_errors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

class SocketStream final : public Stream {
 public:
  SocketStream(AsioLoop& loop, Descriptor socket)
      : loop_(loop), socket_(std::move(socket)), readiness_(loop.context(), socket_.get()) {
    const int on = 1;
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    readiness_.native_non_blocking(true);
  }
  ~SocketStream() override { readiness_.release(); }

  void start_tls(TlsSession session, Callback<void> done) override {
    tls_ = std::move(session);
    BIO* transport = BIO_new(transport_method());
    BIO_set_data(transport, this);
    BIO_set_init(transport, 1);
    SSL_set_bio(tls_.get(), transport, transport);
    on_written_ = std::move(done);
    continue_handshake();
  }

  void read(Callback<std::string_view> done) override {
    on_read_ = std::move(done);
    if (has_buffered_input()) {
      loop_.post(lifetime_.guard([this] { continue_read(); }));
    } else {
      when_ready(Wait::wait_read, &SocketStream::continue_read);
    }
  }

  void write(std::string_view bytes, Callback<void> done) override {
    unwritten_ = bytes;
    on_written_ = std::move(done);
    continue_write();
  }

 private:
  void when_ready(Wait wait, void (SocketStream::*step)()) {
    readiness_.async_wait(
        wait, lifetime_.guard([this, step](boost::system::error_code) { (this->*step)(); }));
  }

  void finish_write(Result<void> result) {
    loop_.post(lifetime_.guard(
        [this, result = std::move(result)] { std::exchange(on_written_, nullptr)(result); }));
  }

  void continue_handshake() {
    forget_tls_errors();
    const auto step = tls_progress(SSL_do_handshake(tls_.get()));
    if (!step) return finish_write(step.error());
    if (step->wait) return when_ready(*step->wait, &SocketStream::continue_handshake);
    finish_write(step->bytes == 0 ? tls_error(tls_.get()) : Result<void>());
  }

  void continue_write() {
    if (tls_) forget_tls_errors();
    while (!unwritten_.empty()) {
      const auto step =
          tls_ ? tls_progress(SSL_write(tls_.get(), unwritten_.data(), clamped(unwritten_.size())))
               : socket_progress(send(unwritten_), Wait::wait_write);
      if (!step) return finish_write(step.error());
      if (step->wait) return when_ready(*step->wait, &SocketStream::continue_write);
      if (step->bytes == 0) return finish_write(socket_error(EPIPE));
      unwritten_.remove_prefix(step->bytes);
    }
    finish_write({});
  }

  void continue_read() {
    thread_local std::vector<char> buffer(64 * kKiB);
    if (tls_) forget_tls_errors();
    const auto step =
        tls_ ? tls_progress(SSL_read(tls_.get(), buffer.data(), clamped(buffer.size())))
             : socket_progress(receive(buffer), Wait::wait_read);
    if (step && step->wait) return when_ready(*step->wait, &SocketStream::continue_read);
    const auto done = std::exchange(on_read_, nullptr);
    if (!step) return done(step.error());
    done(std::string_view(buffer.data(), step->bytes));
  }

  [[nodiscard]] bool has_buffered_input() const {
    return socket_has_more_ || (tls_ && SSL_has_pending(tls_.get()) == 1);
  }

  ssize_t receive(std::span<char> into) {
    const ssize_t size = recv(socket_.get(), into.data(), into.size(), 0);
    socket_has_more_ = size == std::ssize(into);
    return size;
  }

  // MSG_NOSIGNAL, because a library may not assume that its program ignores SIGPIPE.
  ssize_t send(std::string_view bytes) {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  static int clamped(std::size_t size) { return static_cast<int>(std::min(size, kMiB)); }

  static Error socket_error(int code) {
    return {.kind = ErrorKind::transient, .what = std::generic_category().message(code)};
  }

  static Result<Progress> socket_progress(ssize_t size, Wait wait) {
    if (size >= 0) return Progress{.bytes = static_cast<std::size_t>(size)};
    if (errno == EAGAIN || errno == EINTR) return Progress{.wait = wait};
    return socket_error(errno);
  }

  Result<Progress> tls_progress(int result) {
    if (result > 0) return Progress{.bytes = static_cast<std::size_t>(result)};
    switch (SSL_get_error(tls_.get(), result)) {
      case SSL_ERROR_WANT_READ:
        return Progress{.wait = Wait::wait_read};
      case SSL_ERROR_WANT_WRITE:
        return Progress{.wait = Wait::wait_write};
      case SSL_ERROR_ZERO_RETURN:
        return Progress{};
      default:
        return tls_error(tls_.get());
    }
  }

  static const BIO_METHOD* transport_method() {
    static const auto stream = [](BIO* bio) {
      return static_cast<SocketStream*>(BIO_get_data(bio));
    };
    static const auto report = [](BIO* bio, ssize_t size, int direction) {
      BIO_clear_retry_flags(bio);
      if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
      }
      return static_cast<int>(size);
    };
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "weir socket");
      BIO_meth_set_read(made, [](BIO* bio, char* into, int size) {
        return report(bio, stream(bio)->receive({into, static_cast<std::size_t>(size)}),
                      BIO_FLAGS_READ);
      });
      BIO_meth_set_write(made, [](BIO* bio, const char* from, int size) {
        return report(bio, stream(bio)->send({from, static_cast<std::size_t>(size)}),
                      BIO_FLAGS_WRITE);
      });
      BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
        return command == BIO_CTRL_FLUSH ? 1 : 0;
      });
      return made;
    }();
    return method;
  }

  AsioLoop& loop_;
  Descriptor socket_;
  asio::posix::basic_stream_descriptor<asio::io_context::executor_type> readiness_;
  TlsSession tls_{nullptr, SSL_free};
  bool socket_has_more_ = false;
  std::string_view unwritten_;
  Callback<std::string_view> on_read_;
  Callback<void> on_written_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Stream> Stream::adopt(AsioLoop& loop, Descriptor socket) {
  return std::make_unique<SocketStream>(loop, std::move(socket));
}

}  // namespace weir
