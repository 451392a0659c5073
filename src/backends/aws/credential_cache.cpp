#include "backends/aws/credential_cache.h"

#include "core/backoff.h"
#include "core/random.h"

namespace weir::aws {
namespace {

constexpr Duration kRefreshLead = 15min;
constexpr Duration kLeastPause = 1s;
constexpr Backoff kRefreshBackoff{.first = 1s, .longest = 1min};

}  // namespace

CredentialCache::CredentialCache(EventLoop& loop, Fetch fetch)
    : loop_(loop), fetch_(std::move(fetch)), next_refresh_(loop.make_timer()) {}

const Credentials* CredentialCache::current() {
  if (!credentials_ || (usable_until_ && loop_.wall_now() >= *usable_until_)) return nullptr;
  return &*credentials_;
}

void CredentialCache::when_ready(Callback<void> done) {
  waiting_.push_back(std::move(done));
  distrust();
}

void CredentialCache::distrust() {
  if (fetching_) return;
  if (loop_.now() >= quiet_until_) return refresh();
  next_refresh_->start(quiet_until_ - loop_.now(), [this] { refresh(); });
}

void CredentialCache::refresh() {
  fetching_ = true;
  next_refresh_->cancel();
  fetch_(lifetime_.guard([this](Result<Credentials> fetched) { take(std::move(fetched)); }));
}

void CredentialCache::take(Result<Credentials> fetched) {
  fetching_ = false;
  quiet_until_ = loop_.now() + kLeastPause;
  Result<void> outcome;
  if (fetched) {
    if (!credentials_) log::debug("using AWS credentials from {}", fetched->source);
    failures_ = 0;
    credentials_ = std::move(*fetched);
    usable_until_ = credentials_->expires;
    if (usable_until_) {
      const Duration life = *usable_until_ - loop_.wall_now();
      // If they look expired on arrival, our clock may be the one at fault. Let the service say.
      if (life <= 0s) usable_until_.reset();
      const Duration wait = life <= 0s ? 1min : life - std::min(kRefreshLead, life / 2);
      next_refresh_->start(std::max(wait, kLeastPause), [this] { refresh(); });
    }
  } else {
    Error error = fetched.error();
    if (credentials_) {
      // The source worked before, so whatever is wrong with it may pass.
      error.kind = ErrorKind::denied;
      if (complaints_.allows(loop_.now())) log::warn("cannot renew credentials: {}", error.text());
      next_refresh_->start(kRefreshBackoff.after(++failures_, random_fraction()),
                           [this] { refresh(); });
    } else if (!error.retryable() && error.kind != ErrorKind::usage) {
      // Never `rejected` or `missing`: those would be read as the fault of a message or a queue.
      error.kind = ErrorKind::failed;
    }
    error.code.clear();
    error.in_doubt = false;
    outcome = error;
  }
  for (const Callback<void>& done : std::exchange(waiting_, {})) done(outcome);
}

}  // namespace weir::aws
