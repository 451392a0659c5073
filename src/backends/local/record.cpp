#include "backends/local/record.h"

#include <xxhash.h>

#include <bit>
#include <cstdint>
#include <cstring>

namespace weir::local {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class Number>
void append_number(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void append_sized(std::string& out, std::string_view text) {
  append_number(out, static_cast<std::uint32_t>(text.size()));
  out += text;
}

/// Reading past the end gives zeros and empty text, and is remembered.
struct Reader {
  std::string_view take(std::size_t size) {
    cut_short = cut_short || size > rest.size();
    const std::string_view taken = rest.substr(0, cut_short ? 0 : size);
    rest.remove_prefix(taken.size());
    return taken;
  }

  template <class Number>
  Number number() {
    Number value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string sized() { return std::string(take(number<std::uint32_t>())); }

  std::string_view rest;
  bool cut_short = false;
};

std::uint64_t checksum_of(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace

void append_record(std::string& out, const Message& message, WallTime sent_at) {
  const std::size_t start = out.size();
  std::uint64_t checksum = 0;
  append_number(out, checksum);
  append_number(out, epoch_millis(sent_at));
  append_sized(out, message.group);
  append_sized(out, message.dedup_id);
  append_number(out, static_cast<std::uint32_t>(message.attributes.size()));
  for (const Attribute& attribute : message.attributes) {
    append_sized(out, attribute.name);
    append_sized(out, attribute.value);
    append_sized(out, attribute.type);
  }
  out += message.body;
  checksum = checksum_of(std::string_view(out).substr(start + sizeof checksum));
  std::memcpy(&out[start], &checksum, sizeof checksum);
}

std::optional<Delivery> read_record(std::string_view record) {
  Reader reader{record};
  const auto checksum = reader.number<std::uint64_t>();
  if (checksum != checksum_of(reader.rest)) return std::nullopt;

  Delivery delivery{.sent_at = from_epoch_millis(reader.number<std::int64_t>())};
  Message& message = delivery.message;
  message.group = reader.sized();
  message.dedup_id = reader.sized();
  for (auto left = reader.number<std::uint32_t>(); left > 0 && !reader.cut_short; --left) {
    message.attributes.push_back({reader.sized(), reader.sized(), reader.sized()});
  }
  if (reader.cut_short) return std::nullopt;
  message.body = reader.rest;
  return delivery;
}

}  // namespace weir::local
