#include "delivery/parker.h"

#include "core/digest.h"

namespace weir {
namespace {

// A message that cannot be parked stays where it is, so there is no need to wait long.
constexpr Patience kPatience{.outage = 30s, .denial = 1s};

}  // namespace

Parker::Parker(EventLoop& loop, Backends& backends, Address target, bool create)
    : loop_(loop), backends_(backends), target_(std::move(target)), create_(create) {}

void Parker::park(Message message, ParkReason reason, Callback<void> done) {
  reason.parked_at = loop_.wall_now();
  open([this, message = std::move(message), reason = std::move(reason),
        done = std::move(done)](const Result<void>& opened) mutable {
    if (!opened || !sender_) return done(opened);
    fit(message, reason);
    sender_->send(std::move(message),
                  [done = std::move(done)](const Outcome& outcome) { done(outcome.result()); });
  });
}

void Parker::open(Callback<void> done) {
  if (!sender_) {
    auto sink = backends_.sink(target_);
    if (!sink) return loop_.complete(std::move(done), sink.error());
    sender_.emplace(loop_, std::move(*sink), SenderOptions{.patience = kPatience});
  }
  opening_.push_back(std::move(done));
  if (opening_.size() > 1) return;

  const auto finish = lifetime_.guard([this](const Result<void>& opened) {
    for (const Callback<void>& waiter : std::exchange(opening_, {})) waiter(opened);
  });
  sender_->open(
      lifetime_.guard([this, finish = Callback<void>(finish)](const Result<void>& opened) {
        const bool missing = !opened && opened.error().kind == ErrorKind::missing;
        missing&& create_ ? create_then_open(finish) : finish(opened);
      }));
}

void Parker::create_then_open(const Callback<void>& done) {
  auto admin = backends_.admin(target_.scheme);
  if (!admin) return done(admin.error());
  retry<bool>(loop_, kPatience,
              lifetime_.guard([this, admin = *admin](const Callback<bool>& created) {
                admin->create(target_, std::nullopt, created);
              }),
              lifetime_.guard([this, done](const Result<bool>& created) {
                if (!created) return done(created.error());
                if (*created) log::info("created {} for parked messages", target_.text());
                sender_->open(done);
              }));
}

void Parker::fit(Message& message, const ParkReason& reason) const {
  const Sink& sink = sender_->sink();
  message.delay = {};
  // The old id may be in the target's window already, and would get the message dropped. One made
  // from the message's id still makes parking it twice harmless.
  message.dedup_id = sink.limits().ordered && !reason.id.empty()
                         ? sha256_hex(reason.origin + " " + reason.id)
                         : "";
  for (Attribute& form : reason.attributes()) {
    message.set(std::move(form));
    if (sink.weigh(message)) return;
    message.attributes.pop_back();
  }
}

}  // namespace weir
