#pragma once

#include <openssl/types.h>

#include <map>
#include <memory>
#include <string>

#include "core/error.h"

struct ssl_session_st;

namespace weir {

using TlsSession = std::unique_ptr<SSL, void (*)(SSL*)>;

/// What all TLS client connections of one thread share: the trusted roots, and session tickets
/// that spare later connections the certificate check.
class TlsContext {
 public:
  /// Trusts the certificates in `ca_file`, or the system's if it is empty.
  static Result<std::shared_ptr<TlsContext>> for_clients(const std::string& ca_file);

  explicit TlsContext(SSL_CTX* context);

  /// A session that will accept only a certificate for `host`.
  TlsSession session_for(const std::string& host);

 private:
  static int keep_ticket(SSL* session, ssl_session_st* ticket);

  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_;
  std::map<std::string, std::shared_ptr<ssl_session_st>> tickets_;
};

/// Why the last call on `session` failed. A refused certificate is not `transient`.
Error tls_error(const SSL* session);

}  // namespace weir
