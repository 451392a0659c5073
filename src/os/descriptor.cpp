#include "os/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/text.h"

namespace weir {
namespace {

/// Whether a failed call should be repeated. A parent may have left our standard streams
/// non-blocking, in which case this waits.
bool wait_to_retry(int descriptor, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd wanted{.fd = descriptor, .events = event};
  return poll(&wanted, 1, -1) >= 0 || errno == EINTR;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Result<Descriptor> open_for_reading(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return system_error("cannot open " + path, errno);
  return file;
}

std::size_t descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

bool is_regular_file(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

void wait_readable(int descriptor) {
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  TEMP_FAILURE_RETRY(poll(&wanted, 1, -1));
}

Result<std::string> read_some(int descriptor, std::size_t max_bytes) {
  std::string bytes(max_bytes, '\0');
  ssize_t size = 0;
  while ((size = read(descriptor, bytes.data(), bytes.size())) < 0) {
    if (!wait_to_retry(descriptor, POLLIN)) return system_error("cannot read", errno);
  }
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

Result<void> write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(descriptor, bytes.data(), bytes.size());
    if (size >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(size));
    } else if (!wait_to_retry(descriptor, POLLOUT)) {
      return system_error("cannot write", errno);
    }
  }
  return {};
}

Result<std::string> read_all(int descriptor, std::size_t limit) {
  std::string all;
  while (all.size() <= limit) {
    const auto bytes = read_some(descriptor, 16 * kKiB);
    if (!bytes) return bytes.error();
    if (bytes->empty()) return all;
    all += *bytes;
  }
  return Error{.what = "it is larger than the limit of " + counted(limit, "byte")};
}

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const auto file = open_for_reading(path);
  if (!file) return file.error();
  auto bytes = read_all(file->get(), limit);
  if (!bytes) return bytes.error().within(path);
  return bytes;
}

}  // namespace weir
