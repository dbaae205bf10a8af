#include "common/text_encoding.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

namespace mm {

std::string_view without_bom(std::string_view text) {
  return text.substr(text.starts_with(utf8_bom) ? utf8_bom.size() : 0);
}

std::string as_utf8(std::string_view bytes) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  std::int32_t mark = 0;
  UErrorCode status = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(bytes.begin(), size, &mark, &status);
  // Not through ICU, which would replace invalid UTF-8 in silence.
  if (encoding == nullptr || bytes.starts_with(utf8_bom)) return std::string(without_bom(bytes));
  std::string text;
  return icu::UnicodeString(bytes.begin() + mark, size - mark, encoding).toUTF8String(text);
}

}  // namespace mm
