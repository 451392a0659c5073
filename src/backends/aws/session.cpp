#include "backends/aws/session.h"

#include "backends/aws/credential_chain.h"

namespace weir::aws {

Session::Session(AsioLoop& loop, const Options& options)
    : loop_(loop),
      endpoints_(options, Profiles::load()),
      http_(loop, {endpoints_.ca_file(), ProxyRules::from_environment()}),
      credential_thread_(loop, BackgroundThread::AtExit::abandon),
      credentials_(loop, [this, options](Callback<Credentials> done) {
        credential_thread_.run([options] { return find_credentials(options); }, std::move(done));
      }) {}

ServiceClient& Session::client_for(const Endpoint& endpoint) {
  auto& client = clients_[endpoint.service + " " + endpoint.region + " " + endpoint.url.origin()];
  if (!client) client = std::make_unique<ServiceClient>(loop_, http_, endpoint);
  return *client;
}

void Session::call(ServiceClient& client, Post post, Duration timeout, Callback<std::string> done) {
  const Credentials* credentials = credentials_.current();
  if (credentials == nullptr) {
    return credentials_.when_ready([this, &client, post = std::move(post), timeout,
                                    done = std::move(done)](const Result<void>& ready) mutable {
      ready ? call(client, std::move(post), timeout, std::move(done)) : done(ready.error());
    });
  }
  client.call(post, credentials, timeout,
              [this, done = std::move(done)](Result<std::string> reply) {
                if (!reply && reply.error().kind == ErrorKind::denied) credentials_.distrust();
                done(std::move(reply));
              });
}

}  // namespace weir::aws
