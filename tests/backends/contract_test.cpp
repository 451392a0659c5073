// One suite for every backend. The SQS half runs when the end-to-end harness provides a server.

#include <gmock/gmock.h>

#include <thread>

#include "app/runtime.h"
#include "support/scoped.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> bodies(const std::vector<Delivery>& deliveries) {
  std::vector<std::string> all;
  all.reserve(deliveries.size());
  for (const Delivery& delivery : deliveries) all.push_back(delivery.message.body);
  return all;
}

class QueueContract : public testing::TestWithParam<std::string> {
 protected:
  void create(const std::string& ending = "") {
    address = *Address::parse(GetParam() + ":q" + to_hex(random_bytes(6)) + ending);
    ASSERT_TRUE(await<bool>([&](auto done) { admin().create(address, std::nullopt, done); }));
    queue = runtime.queue(address).or_throw();
    await<void>([&](auto done) { queue->open(done); });
  }

  template <class T, class Start>
  T await(Start start) {
    return runtime.loop().await<T>(start).or_throw();
  }

  QueueAdmin& admin() { return *runtime.admin(address.scheme).or_throw(); }

  void send(const std::vector<Message>& batch) {
    for (const auto& result :
         await<std::vector<Result<void>>>([&](auto done) { queue->send(batch, done); }))
      result.or_throw();
  }

  std::vector<Delivery> receive(ReceiveRequest request = {.max_messages = 10}) {
    return await<std::vector<Delivery>>([&](auto done) { queue->receive(request, done); });
  }

  void order(void (Queue::*call)(std::span<const LeaseOrder>, BatchCallback),
             const Delivery& delivery, Duration hide_for = {}) {
    const std::vector<LeaseOrder> batch = {{delivery.receipt, hide_for}};
    await<std::vector<Result<void>>>([&](auto done) { (*queue.*call)(batch, done); })
        .at(0)
        .or_throw();
  }

  /// Where time is counted in seconds, one of those.
  [[nodiscard]] static Duration tick() { return GetParam() == "local" ? 300ms : 1000ms; }

  test::TempFolder folder;
  Runtime runtime{{.data_dir = folder.path}};
  Address address;
  std::shared_ptr<Queue> queue;
};

TEST_P(QueueContract, KeepsEveryByteAndTypedAttributes) {
  create();
  const std::vector<Attribute> attributes = {
      {"a", "text é"}, {"b", "1.5", "Number"}, {"c", std::string("\0\xFF", 2), "Binary.raw"}};
  for (const std::string& body :
       {std::string("\"é\"\n"), std::string("\0\xFF\x01", 3), std::string()}) {
    send({{.body = body, .attributes = attributes}});
    const Delivery delivery = receive().at(0);
    EXPECT_EQ(delivery.message.body, body);
    EXPECT_THAT(delivery.message.attributes, testing::UnorderedElementsAreArray(attributes));
    EXPECT_LT(abs(delivery.sent_at - runtime.loop().wall_now()), 1min);
  }
}

TEST_P(QueueContract, AnUnackedMessageReturnsWhenItsLeaseEnds) {
  create();
  send({{"a"}});
  const TimePoint start = runtime.loop().now();
  const Delivery first = receive({.lease = tick()}).at(0);
  const Delivery second = receive({.wait = 10s}).at(0);
  EXPECT_GE(runtime.loop().now() - start, tick());
  EXPECT_EQ(second.id, first.id);
  EXPECT_EQ(std::pair(first.receive_count, second.receive_count), std::pair(1, 2));
}

TEST_P(QueueContract, AnAckedMessageIsGoneAndAnExtendedOneStaysHidden) {
  create();
  send({{"a"}, {"b"}, {"c"}});
  const auto held = receive({.max_messages = 10, .lease = 3 * tick()});
  order(&Queue::ack, held.at(0));
  order(&Queue::extend, held.at(1), 60s);
  std::this_thread::sleep_for(3 * tick() + 50ms);
  EXPECT_THAT(bodies(receive({.max_messages = 10, .wait = 5s})),
              ElementsAre(held.at(2).message.body));
}

TEST_P(QueueContract, AReleasedMessageIsVisibleAgain) {
  create();
  send({{"a"}});
  order(&Queue::release, receive().at(0));
  EXPECT_THAT(bodies(receive({.wait = 5s})), ElementsAre("a"));
}

TEST_P(QueueContract, ADelayedMessageIsNeverEarly) {
  create();
  const TimePoint start = runtime.loop().now();
  send({{.body = "a", .delay = tick()}});
  EXPECT_THAT(bodies(receive({.wait = 10s})), ElementsAre("a"));
  EXPECT_GE(runtime.loop().now() - start, tick());
}

TEST_P(QueueContract, CountsVisibleInFlightAndDelayedApart) {
  create();
  send({{"a"}, {"b"}, {"c"}, {"d"}, {"e"}, {.body = "f", .delay = 10min}});
  ASSERT_EQ(receive({.max_messages = 2}).size(), 2U);
  const auto depth = await<Depth>([&](auto done) { queue->depth(done); });
  EXPECT_EQ(std::tie(depth.visible, depth.in_flight, depth.delayed), std::make_tuple(3U, 2U, 1U));
}

TEST_P(QueueContract, AFifoGroupWaitsForItsFirstMessageWhileOthersFlow) {
  create(".fifo");
  send({{"a1", {}, "a", "1"}, {"a2", {}, "a", "2"}});
  const Delivery first = receive({.max_messages = 1}).at(0);
  send({{"b1", {}, "b", "3"}});
  EXPECT_EQ(first.message.body, "a1");
  EXPECT_EQ(first.message.group, "a");
  EXPECT_THAT(bodies(receive()), ElementsAre("b1"));
  order(&Queue::ack, first);
  EXPECT_THAT(bodies(receive()), ElementsAre("a2"));
}

TEST_P(QueueContract, FifoDropsARepeatedIdButNotARepeatedBody) {
  create(".fifo");
  for (const char* id : {"1", "1", "2"}) send({{"same", {}, "g", id}});
  EXPECT_EQ(await<Depth>([&](auto done) { queue->depth(done); }).visible, 2U);
}

TEST_P(QueueContract, SaysBeforehandWhatItCanNeverTake) {
  create();
  EXPECT_TRUE(queue->weigh({std::string(kMiB, 'x')}));
  EXPECT_EQ(queue->weigh({std::string(9 * kMiB, 'x')}).error().kind, ErrorKind::rejected);
}

TEST_P(QueueContract, IsListedAndPurgedAndNotCreatedTwice) {
  create();
  send({{"a"}});
  EXPECT_FALSE(await<bool>([&](auto done) { admin().create(address, std::nullopt, done); }));
  EXPECT_THAT(await<std::vector<Address>>([&](auto done) { admin().list(address.name, done); }),
              ElementsAre(address));
  await<void>([&](auto done) { admin().purge(address, done); });
  EXPECT_THAT(receive(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Backends, QueueContract,
                         testing::Values(env("WEIR_TEST_SQS").empty() ? "local" : "sqs"),
                         [](const auto& backend) { return backend.param; });

}  // namespace
}  // namespace weir
