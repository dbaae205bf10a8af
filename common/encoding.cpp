#include "common/encoding.h"

#include <openssl/evp.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/grammar/hexdig_chars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <charconv>

namespace mm {
namespace {

std::optional<char> hex_byte(std::string_view pair) {
  unsigned char byte = 0;
  const auto [end, error] = std::from_chars(pair.begin(), pair.end(), byte, 16);
  if (pair.size() != 2 || error != std::errc{} || end != pair.end()) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace

std::string to_hex(std::string_view bytes) {
  std::string hex(bytes.size() * 2, '\0');
  boost::algorithm::hex_lower(bytes, hex.begin());
  return hex;
}

std::optional<std::string> from_hex(std::string_view hex) {
  if (hex.size() % 2 != 0 || !std::ranges::all_of(hex, boost::urls::grammar::hexdig_chars))
    return std::nullopt;
  return boost::algorithm::unhex(std::string(hex));
}

std::string to_base64(std::string_view bytes) {
  std::string base64((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return base64;
}

std::optional<std::string> from_base64(std::string_view base64) {
  std::string padded(base64.substr(0, base64.find_last_not_of('=') + 1));
  const std::size_t size = padded.size() * 3 / 4;
  padded.resize((padded.size() + 3) / 4 * 4, '=');
  std::string bytes(padded.size() / 4 * 3, '\0');
  const int decoded = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                      reinterpret_cast<const unsigned char*>(padded.data()),
                                      static_cast<int>(padded.size()));
  if (decoded < 0) return std::nullopt;
  bytes.resize(size);
  return bytes;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::optional<char> byte =
        text[at] == '%' ? hex_byte(text.substr(at + 1, 2)) : std::nullopt;
    decoded += byte.value_or(text[at]);
    if (byte) at += 2;
  }
  return decoded;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
  const auto kept = boost::urls::unreserved_chars + std::string(keep).c_str() - '%';
  std::string encoded = boost::urls::encode(text, kept);
  // Boost.URL cannot be told to keep '%'.
  if (keep.find('%') != npos) boost::replace_all(encoded, "%25", "%");
  return encoded;
}

std::string shell_word(std::string_view text) {
  const bool is_plain = !text.empty() && !text.starts_with('~') &&
                        std::ranges::all_of(text, boost::urls::unreserved_chars + "/:%+,=@");
  if (is_plain) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

}  // namespace mm
