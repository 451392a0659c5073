#pragma once

#include <simdjson.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bodies.h"
#include "http_server.h"
#include "options.h"
#include "stats.h"

namespace counter {

/// Answers calls in the SQS JSON protocol, and GET /stats.
class SqsService {
 public:
  /// `url` is where the server listens; queue URLs start with it.
  SqsService(Options options, const std::string& url);

  void handle(const Request& request, Reply& reply);

 private:
  using Json = simdjson::dom::element;

  /// Handles one message and appends its result fields, each followed by a comma.
  using Operation = void (SqsService::*)(Json, std::string&);

  void dispatch(std::string_view action, Json input, Reply& reply);
  void reject(std::string_view code, std::string_view message, Reply& reply);
  void single(Operation operation, Json input, std::string& out);
  void batch(Operation operation, Json input, std::string& out);

  void send(Json message, std::string& out);
  void remove(Json message, std::string& out);
  void change_visibility(Json message, std::string& out);
  void receive(Json input, Reply& reply);
  void get_queue_url(Json input, std::string& out) const;
  void get_queue_attributes(Json input, std::string& out) const;
  void list_queues(Json input, std::string& out) const;

  /// The number of the message whose receipt handle `message` holds.
  std::uint64_t serial_of(Json message) const;

  Options options_;
  std::string queue_url_prefix_;
  Bodies bodies_;
  std::string handle_padding_;
  std::string sent_timestamp_;
  simdjson::dom::parser parser_;
  Stats stats_;
  std::vector<bool> is_deleted_;
  std::uint64_t payload_bytes_ = 0;  // Of the call being handled.
};

}  // namespace counter
