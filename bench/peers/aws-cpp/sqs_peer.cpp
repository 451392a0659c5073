// The AWS SDK for C++ as a peer: threads that make synchronous batch calls on one shared client.
//
// usage: sqs-peer send|consume QUEUE_URL FILE COUNT CONCURRENCY
// COUNT is a multiple of 10. AWS_ENDPOINT_URL names the endpoint and AWS_CA_BUNDLE its CA.

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/platform/Environment.h>
#include <aws/sqs/SQSClient.h>
#include <aws/sqs/model/DeleteMessageBatchRequest.h>
#include <aws/sqs/model/ReceiveMessageRequest.h>
#include <aws/sqs/model/SendMessageBatchRequest.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

namespace model = Aws::SQS::Model;
using Aws::Environment::GetEnv;

constexpr std::size_t kBatch = 10;

struct Task {
  bool sends = false;
  std::string queue_url;
  std::vector<std::string> lines;
  std::size_t count = 0;
  unsigned concurrency = 0;
};

template <class Outcome>
void check(const Outcome& outcome) {
  if (outcome.IsSuccess()) return;
  std::cerr << outcome.GetError().GetMessage() << '\n';
  std::_Exit(1);
}

std::vector<std::string> read_lines(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

Aws::SQS::SQSClientConfiguration configure(unsigned concurrency) {
  Aws::Client::ClientConfigurationInitValues init;
  init.shouldDisableIMDS = true;
  Aws::SQS::SQSClientConfiguration config(init);
  config.endpointOverride = GetEnv("AWS_ENDPOINT_URL");
  config.region = GetEnv("AWS_REGION");
  config.maxConnections = concurrency;
  config.connectTimeoutMs = 30'000;
  config.requestTimeoutMs = 30'000;
  config.caFile = GetEnv("AWS_CA_BUNDLE");  // Spares each connection the system's CA bundle.
  return config;
}

void send_batch(const Aws::SQS::SQSClient& sqs, const Task& task, std::size_t first) {
  model::SendMessageBatchRequest request;
  request.SetQueueUrl(task.queue_url);
  for (std::size_t i = 0; i < kBatch; ++i) {
    model::SendMessageBatchRequestEntry entry;
    entry.SetId(std::to_string(i));
    entry.SetMessageBody(task.lines[(first + i) % task.lines.size()]);
    request.AddEntries(std::move(entry));
  }
  check(sqs.SendMessageBatch(request));
}

void consume_batch(const Aws::SQS::SQSClient& sqs, const Task& task) {
  model::ReceiveMessageRequest receive;
  receive.SetQueueUrl(task.queue_url);
  receive.SetMaxNumberOfMessages(kBatch);
  receive.SetWaitTimeSeconds(20);
  const auto received = sqs.ReceiveMessage(receive);
  check(received);

  model::DeleteMessageBatchRequest request;
  request.SetQueueUrl(task.queue_url);
  for (const auto& message : received.GetResult().GetMessages()) {
    model::DeleteMessageBatchRequestEntry entry;
    entry.SetId(std::to_string(request.GetEntries().size()));
    entry.SetReceiptHandle(message.GetReceiptHandle());
    request.AddEntries(std::move(entry));
  }
  check(sqs.DeleteMessageBatch(request));
}

void run(const Task& task) {
  const Aws::SQS::SQSClient sqs(Aws::Auth::EnvironmentAWSCredentialsProvider().GetAWSCredentials(),
                                nullptr, configure(task.concurrency));
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (auto first = next.fetch_add(kBatch); first < task.count; first = next.fetch_add(kBatch)) {
      if (task.sends) {
        send_batch(sqs, task, first);
      } else {
        consume_batch(sqs, task);
      }
    }
  };
  std::vector<std::jthread> threads(task.concurrency);
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 5 || GetEnv("AWS_ENDPOINT_URL").empty()) {
    std::cerr << "usage: AWS_ENDPOINT_URL=URL sqs-peer send|consume QUEUE_URL FILE COUNT "
                 "CONCURRENCY\n";
    return 2;
  }
  const bool sends = arguments[0] == "send";
  const Task task{.sends = sends,
                  .queue_url = arguments[1],
                  .lines = sends ? read_lines(arguments[2]) : std::vector<std::string>(),
                  .count = std::stoul(arguments[3]),
                  .concurrency = static_cast<unsigned>(std::stoul(arguments[4]))};
  if (sends && task.lines.empty()) {
    std::cerr << "cannot read lines from " << arguments[2] << '\n';
    return 1;
  }

  const Aws::SDKOptions options;
  Aws::InitAPI(options);
  run(task);
  Aws::ShutdownAPI(options);
}
