#include "backends/local/local_admin.h"

#include "backends/local/store.h"
#include "os/background_thread.h"

namespace weir::local {
namespace {

class LocalAdmin final : public QueueAdmin {
 public:
  LocalAdmin(EventLoop& loop, std::string data_dir)
      : loop_(loop),
        data_dir_(std::move(data_dir)),
        thread_(loop, BackgroundThread::AtExit::wait) {}

  // A local queue has no redrive of its own: only weir's attempts decide.
  void create(const Address& address, const std::optional<Address>& /*dead_letter*/,
              Callback<bool> done) override {
    thread_.run([this, address] { return Store(data_dir_, address).created(); }, std::move(done));
  }

  void depth(const Address& address, Callback<Depth> done) override {
    thread_.run(
        [this, address, now = loop_.wall_now()] {
          Store store = existing(address);
          Depth depth;
          store.transact(now, [&] { depth = store.depth(); });
          return depth;
        },
        std::move(done));
  }

  void list(const std::string& prefix, Callback<std::vector<Address>> done) override {
    thread_.run(
        [this, prefix] {
          std::vector<Address> queues = list_queues(data_dir_);
          std::erase_if(queues,
                        [&](const Address& queue) { return !queue.name.starts_with(prefix); });
          return queues;
        },
        std::move(done));
  }

  void purge(const Address& address, Callback<void> done) override {
    thread_.run(
        [this, address, now = loop_.wall_now()] {
          Store store = existing(address);
          store.transact(now, [&] { store.purge(); });
          store.shrink();
        },
        std::move(done));
  }

  void remove(const Address& address, Callback<void> done) override {
    thread_.run([this, address] { delete_queue(data_dir_, address); }, std::move(done));
  }

 private:
  [[nodiscard]] Store existing(const Address& address) const {
    require_queue(data_dir_, address);
    return {data_dir_, address};
  }

  EventLoop& loop_;
  std::string data_dir_;
  BackgroundThread thread_;
};

}  // namespace

std::unique_ptr<QueueAdmin> make_admin(EventLoop& loop, std::string data_dir) {
  return std::make_unique<LocalAdmin>(loop, std::move(data_dir));
}

}  // namespace weir::local
