#define OPENSSL_SUPPRESS_DEPRECATED  // For MD5.

#include "core/digest.h"

#include <openssl/evp.h>
#include <openssl/md5.h>

#include <array>
#include <memory>

#include "core/error.h"
#include "core/text.h"

namespace weir {
namespace {

void require(bool succeeded) {
  if (!succeeded) fail({.what = "OpenSSL cannot compute a digest; check its configuration"});
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// OpenSSL 3's one-shot calls look the algorithm up each time, which costs more than hashing a
// small message. Each thread therefore keeps its contexts.
class Hash {
 public:
  explicit Hash(const char* name) : algorithm_(EVP_MD_fetch(nullptr, name, nullptr), EVP_MD_free) {}

  std::string hex(std::string_view bytes) {
    std::array<char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    require(EVP_DigestInit_ex(context_.get(), algorithm_.get(), nullptr) == 1 &&
            EVP_DigestUpdate(context_.get(), bytes_of(bytes), bytes.size()) == 1 &&
            EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()),
                               &size) == 1);
    return to_hex({digest.data(), size});
  }

 private:
  std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> algorithm_;
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
};

class HmacSha256 {
 public:
  HmacSha256() {
    std::string digest = "SHA256";
    const std::array parameters = {OSSL_PARAM_construct_utf8_string("digest", digest.data(), 0),
                                   OSSL_PARAM_construct_end()};
    require(context_ && EVP_MAC_CTX_set_params(context_.get(), parameters.data()) == 1);
  }

  std::string sign(std::string_view key, std::string_view bytes) {
    std::string mac(32, '\0');
    std::size_t size = 0;
    require(EVP_MAC_init(context_.get(), bytes_of(key), key.size(), nullptr) == 1 &&
            EVP_MAC_update(context_.get(), bytes_of(bytes), bytes.size()) == 1 &&
            EVP_MAC_final(context_.get(), reinterpret_cast<unsigned char*>(mac.data()), &size,
                          mac.size()) == 1);
    return mac;
  }

 private:
  std::unique_ptr<EVP_MAC, decltype(&EVP_MAC_free)> algorithm_{
      EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free};
  std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> context_{
      algorithm_ ? EVP_MAC_CTX_new(algorithm_.get()) : nullptr, EVP_MAC_CTX_free};
};

}  // namespace

// EVP allocates on every use, and a host in FIPS mode refuses MD5.
Md5::Md5(std::string_view bytes) {
  std::array<char, MD5_DIGEST_LENGTH> digest{};
  MD5(bytes_of(bytes), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()));
  write_hex(hex_.data(), {digest.data(), digest.size()});
}

std::string sha256_hex(std::string_view bytes) {
  thread_local Hash hash("SHA256");
  return hash.hex(bytes);
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  thread_local HmacSha256 hmac;
  return hmac.sign(key, bytes);
}

}  // namespace weir
