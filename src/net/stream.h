#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "net/asio_loop.h"
#include "net/tls.h"
#include "os/descriptor.h"

namespace weir {

/// A TCP connection, with or without TLS. One read and one write may be under way at a time.
/// Calls complete on a later turn, and never once the stream is destroyed. Errors are
/// `transient` unless a certificate is refused. Deadlines are the owner's.
class Stream {
 public:
  /// Takes over a connected socket.
  static std::unique_ptr<Stream> adopt(AsioLoop& loop, Descriptor socket);

  virtual ~Stream() = default;

  virtual void start_tls(TlsSession session, Callback<void> done) = 0;

  /// Gives the next bytes, valid only during the callback. Empty when the peer has closed.
  virtual void read(Callback<std::string_view> done) = 0;

  /// Writes all of `bytes`, which must stay valid until then.
  virtual void write(std::string_view bytes, Callback<void> done) = 0;
};

}  // namespace weir
