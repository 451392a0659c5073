#include "net/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "net/url.h"
#include "os/environment.h"

namespace weir {
namespace {

std::string last_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "the connection was cut" : reason;
}

}  // namespace

TlsContext::TlsContext(SSL_CTX* context) : context_(context, SSL_CTX_free) {}

Result<std::shared_ptr<TlsContext>> TlsContext::for_clients(const std::string& ca_file) {
  SSL_CTX* context = SSL_CTX_new(TLS_client_method());
  if (context == nullptr) return Error{.what = "cannot set up TLS: " + last_reason()};
  auto shared = std::make_shared<TlsContext>(context);

  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(context, keep_ticket);

  // The hashed folder is read one root at a time. Parsing the system's bundle takes 30 ms.
  const std::string file = ca_file.empty() ? env("SSL_CERT_FILE") : ca_file;
  if (file.empty()) {
    SSL_CTX_set_default_verify_dir(context);
  } else if (SSL_CTX_load_verify_file(context, file.c_str()) != 1) {
    ERR_clear_error();
    return usage_error("cannot read certificates from " + file, "it must be a PEM file");
  }
  return shared;
}

TlsSession TlsContext::session_for(const std::string& host) {
  TlsSession session(SSL_new(context_.get()), SSL_free);
  if (!session) throw std::bad_alloc();
  SSL_set_connect_state(session.get());
  SSL_set_hostflags(session.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (SSL_set1_host(session.get(), host.c_str()) != 1) throw std::bad_alloc();
  if (!is_ip_address(host)) SSL_set_tlsext_host_name(session.get(), host.c_str());

  auto& ticket = tickets_[host];
  SSL_set_app_data(session.get(), &ticket);
  if (ticket) {
    // OpenSSL marks a ticket as spent once it is used, so each connection gets a copy.
    const std::shared_ptr<SSL_SESSION> copy(SSL_SESSION_dup(ticket.get()), SSL_SESSION_free);
    SSL_set_session(session.get(), copy.get());
  }
  return session;
}

int TlsContext::keep_ticket(SSL* session, SSL_SESSION* ticket) {
  static_cast<std::shared_ptr<SSL_SESSION>*>(SSL_get_app_data(session))
      ->reset(ticket, SSL_SESSION_free);
  return 1;
}

Error tls_error(const SSL* session) {
  const std::string reason = last_reason();
  const long verdict = SSL_get_verify_result(session);
  if (verdict == X509_V_OK) return {.kind = ErrorKind::transient, .what = "TLS: " + reason};
  return {.what = fmt::format("its certificate is not trusted: {}",
                              X509_verify_cert_error_string(verdict)),
          .hint = "check the host name, and name a private CA with --ca-file"};
}

}  // namespace weir
