#pragma once

#include <functional>
#include <memory>

#include "net/stream.h"
#include "net/url.h"

namespace weir {

/// Opens TCP connections to one server, trying each of its addresses in turn. The name is looked
/// up again every few seconds, and after any failure.
class Dialer {
 public:
  static std::unique_ptr<Dialer> to(AsioLoop& loop, HostPort server);
  virtual ~Dialer() = default;

  /// Each address gets five seconds. The caller bounds the whole.
  virtual void dial(Callback<std::unique_ptr<Stream>> done) = 0;
};

/// Accepts TCP connections for as long as it lives.
class Listener {
 public:
  using Handler = std::function<void(std::unique_ptr<Stream>)>;

  static Result<std::unique_ptr<Listener>> on(AsioLoop& loop, const HostPort& address,
                                              Handler handler);
  virtual ~Listener() = default;

  /// With the real port, if zero was asked for.
  [[nodiscard]] virtual HostPort address() const = 0;
};

}  // namespace weir
