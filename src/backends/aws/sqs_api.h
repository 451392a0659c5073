#pragma once

#include <string>
#include <string_view>

#include "backends/aws/session.h"
#include "core/queue.h"
#include "formats/json.h"
#include "formats/json_writer.h"

namespace weir::aws {

/// The SQS calls about one address, or about all queues if it has no name.
class SqsApi {
 public:
  /// Throws Failure if there is no telling where to send them.
  SqsApi(Session& session, Address address);

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] Usage& usage() { return usage_; }
  [[nodiscard]] const Usage& usage() const { return usage_; }

  /// Looks the queue's URL up, unless it is known.
  void resolve(Callback<void> done);

  /// The start of a request about the resolved queue.
  [[nodiscard]] JsonWriter request(std::size_t expected_size = 0) const;

  /// `action` must be a literal. The reply is valid until the callback parses other JSON or
  /// returns. `wait` is how long the server may hold it back.
  void call(std::string_view action, JsonWriter& request, Callback<JsonValue> done,
            Duration wait = {});

  /// `names` is a JSON array. Gives the object of attributes.
  void get_attributes(std::string_view names, Callback<JsonValue> done);
  void depth(Callback<Depth> done);

  /// Adds what to do about `error`.
  [[nodiscard]] Error explained(Error error, std::string_view action) const;

 private:
  Session& session_;
  Address address_;
  std::string url_;
  ServiceClient& client_;
  Usage usage_;
  Lifetime lifetime_;
};

}  // namespace weir::aws
