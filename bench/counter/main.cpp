// sqs-counter: a load endpoint that speaks the Amazon SQS JSON protocol.
//
// It counts messages instead of storing them, so that a benchmark measures the client and not the
// server. It is not a queue: sent messages are dropped, received ones are never redelivered, all
// queue names are the same queue, and signatures are not checked.

#include <iostream>
#include <span>
#include <stdexcept>
#include <string_view>

#include "http_server.h"
#include "options.h"
#include "sqs_service.h"

namespace {

void run(const counter::Options& options) {
  counter::HttpServer server(options);
  counter::SqsService service(options, server.url());
  std::cout << "listening on " << server.url() << '\n' << std::flush;
  server.run([&service](const counter::Request& request, counter::Reply& reply) {
    service.handle(request, reply);
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::span<char* const> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && std::string_view(arguments[0]) == "--help") {
    std::cout << counter::kUsage;
    return 0;
  }
  try {
    run(counter::parse_options(arguments));
    return 0;
  } catch (const std::invalid_argument& error) {
    std::cerr << "sqs-counter: " << error.what() << '\n' << counter::kUsage;
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "sqs-counter: " << error.what() << '\n';
    return 1;
  }
}
