#include "formats/park_reason.h"

#include "formats/json_writer.h"

namespace weir {

std::vector<Attribute> ParkReason::attributes() const {
  const std::string text = printable(shortened(error, 4 * kKiB));
  const auto form = [&](std::size_t error_bytes, bool details) -> Attribute {
    JsonWriter json;
    json.number("v", 1).text("error", shortened(text, error_bytes));
    if (details) {
      json.text("origin", origin);
      if (!id.empty()) json.text("id", id);
      if (attempts > 0) json.number("attempts", attempts);
      if (sent_at) json.text("sent_at", format_time(*sent_at));
      json.text("parked_at", format_time(parked_at));
    }
    return {"weir-reason", json.finish()};
  };
  return {form(4 * kKiB, true), form(200, true), form(40, false)};
}

}  // namespace weir
