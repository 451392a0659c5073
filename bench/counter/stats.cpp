#include "stats.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "text.h"

namespace counter {
namespace {

constexpr std::uint64_t kBilledChunkBytes = 64 << 10;

}  // namespace

void Stats::count_request(std::string_view action, std::uint64_t payload_bytes) {
  auto count = requests.find(action);
  if (count == requests.end()) count = requests.emplace(action, 0).first;
  ++count->second;
  const std::uint64_t chunks = (payload_bytes + kBilledChunkBytes - 1) / kBilledChunkBytes;
  billed_requests += std::max<std::uint64_t>(chunks, 1);
}

void Stats::note_message_time() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  last_message_time = std::chrono::duration<double>(now).count();
  if (!first_message_time) first_message_time = last_message_time;
}

void Stats::append_json(std::string& out) const {
  const auto count = [&out](std::string_view name, std::uint64_t value) {
    append(out, '"', name, "\":", std::to_string(value), ',');
  };
  const auto seconds = [&out](std::string_view name, std::optional<double> value) {
    append(out, '"', name, "\":", value ? std::to_string(*value) : "null", ',');
  };
  out += R"({"requests":{)";
  for (const auto& [action, calls] : requests) count(action, calls);
  close_json(out, '}');
  out += ',';
  count("billed_requests", billed_requests);
  count("rejected_requests", rejected_requests);
  count("failed_entries", failed_entries);
  count("sent", sent);
  count("sent_unknown", sent_unknown);
  count("received", received);
  count("deleted", deleted);
  count("deleted_again", deleted_again);
  count("visibility_changed", visibility_changed);
  seconds("first_message_time", first_message_time);
  seconds("last_message_time", last_message_time);
  seconds("cpu_seconds", static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  close_json(out, '}');
}

}  // namespace counter
