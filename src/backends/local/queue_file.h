#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/local/sqlite.h"
#include "core/address.h"
#include "os/descriptor.h"

/// Where queues live on disk, and their format version. Everything here blocks and throws Failure.
namespace weir::local {

constexpr int kFormatVersion = 1;

/// An open queue database. While one exists, in any process, the queue cannot be deleted.
struct QueueFile {
  Descriptor folder_lock;
  std::unique_ptr<sqlite::Database> database;
  bool created = false;
};

std::string queue_folder(const std::string& data_dir, const Address& address);

/// Fails as `missing` unless the queue exists.
void require_queue(const std::string& data_dir, const Address& address);

/// Creates the queue if need be. A newer format is refused, and left untouched.
QueueFile open_queue_file(const std::string& data_dir, const Address& address);

std::vector<Address> list_queues(const std::string& data_dir);
void delete_queue(const std::string& data_dir, const Address& address);

}  // namespace weir::local
