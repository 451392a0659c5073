#include "backends/stream/stream_sink.h"

#include <unistd.h>

#include <cerrno>

#include "core/text.h"
#include "os/background_thread.h"
#include "os/descriptor.h"

namespace weir {
namespace {

class StreamSink final : public Sink {
 public:
  StreamSink(EventLoop& loop, int descriptor, bool durable)
      : loop_(loop),
        descriptor_(descriptor),
        flush_(durable && is_regular_file(descriptor)),
        thread_(loop, BackgroundThread::AtExit::abandon) {}

  [[nodiscard]] const Address& address() const override { return address_; }
  [[nodiscard]] const Usage& usage() const override { return usage_; }
  [[nodiscard]] const Limits& limits() const override { return limits_; }
  void open(Callback<void> done) override {
    loop_.complete<void>(lifetime_.guard(std::move(done)), Result<void>());
  }

  [[nodiscard]] Result<std::size_t> weigh(const Message& message) const override {
    return message.body.size() + 1;
  }

  // On a thread, because a slow reader must not hold up lease renewals.
  void send(std::span<const Message> batch, BatchCallback done) override {
    std::size_t bytes = 0;
    for (const Message& message : batch) bytes += message.body.size() + 1;
    std::string lines;
    lines.reserve(bytes);
    for (const Message& message : batch) append(lines, message.body, '\n');
    thread_.run(
        [descriptor = descriptor_, flush = flush_, lines = std::move(lines), count = batch.size()] {
          write_all(descriptor, lines).or_throw();
          if (flush && fdatasync(descriptor) != 0) fail(system_error("cannot write", errno));
          return std::vector<Result<void>>(count);
        },
        std::move(done));
  }

 private:
  EventLoop& loop_;
  int descriptor_;
  bool flush_;
  Address address_{.scheme = Scheme::stream};
  Limits limits_{
      .batch_messages = 2000, .batch_bytes = kMiB, .linger = 1ms, .atomic_batches = true};
  Usage usage_;
  BackgroundThread thread_;
  Lifetime lifetime_;
};

}  // namespace

std::shared_ptr<Sink> make_stream_sink(EventLoop& loop, int descriptor, bool durable) {
  return std::make_shared<StreamSink>(loop, descriptor, durable);
}

}  // namespace weir
