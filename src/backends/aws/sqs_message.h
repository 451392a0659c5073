#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/digest.h"
#include "core/message.h"
#include "formats/json.h"
#include "formats/json_writer.h"

/// One message in SQS's terms, both ways.
namespace weir::aws {

/// Whether SQS allows every character of `text`.
bool is_sqs_text(std::string_view text);

/// The size that SQS counts once the body is encoded, or the rule that the message breaks.
Result<std::size_t> sqs_size(const Message& message, bool fifo);

/// What SQS must answer if it received a message intact.
struct Digests {
  Md5 body;
  std::optional<Md5> attributes;
  bool encoded = false;
};

/// Writes the fields of one SendMessageBatch entry. A body that SQS forbids goes as base64.
Digests write_message(JsonWriter& json, const Message& message, bool fifo);

/// Reads one message of a ReceiveMessage reply, checks its digests and undoes the encoding.
Result<Delivery> read_message(JsonValue json);

}  // namespace weir::aws
