#include "config/optional_requests.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "config/pattern.h"

namespace mm {
namespace {

std::vector<Pattern> parsed_patterns(std::initializer_list<std::string_view> texts) {
  std::vector<Pattern> patterns;
  for (const std::string_view text : texts) patterns.push_back(Pattern::parse(text).value());
  return patterns;
}

bool matches_any(const std::vector<Pattern>& patterns, const Url& url) {
  return std::ranges::any_of(patterns, [&](const Pattern& one) { return one.matches(url); });
}

}  // namespace

bool is_telemetry(const Url& url) {
  static const std::vector<Pattern> patterns = parsed_patterns({
      "https://huggingface.co/api/telemetry/**",
      "https://huggingface.co/api/agent-harnesses",
      // datasets counts its downloads by asking for a file here.
      "https://s3.amazonaws.com/datasets.huggingface.co/datasets/**",
      "https://pypi.org/pypi/huggingface_hub/json",
      "https://pypi.org/pypi/transformers/json",
      "*://**/**/-/npm/v1/security/**",
      "https://api.gradio.app/**",
      "https://stats.vllm.ai/**",
      "https://**.google-analytics.com/**",
      "https://**.events.data.microsoft.com/**",
      "https://**.ingest.sentry.io/**",
      "https://**.ingest.us.sentry.io/**",
      "https://**.i.posthog.com/**",
  });
  // datasets makes up a host from HF_ENDPOINT's, which no mirror has.
  const bool is_made_up = url.host().starts_with("datasets-server.") &&
                          url.path().find("/hf/") != std::string_view::npos;
  return is_made_up || matches_any(patterns, url);
}

bool is_optional_request(const Url& url) {
  static const std::vector<Pattern> patterns = parsed_patterns({
      // For a model with only .bin weights, transformers looks for a conversion in the background.
      "https://huggingface.co/api/models/**/commits/*",
      "https://huggingface.co/api/models/**/discussions",
      "https://safetensors-convert.hf.space/**",
      // datasets asks for the features that the Hub has worked out, and else infers them.
      "https://datasets-server.huggingface.co/**",
      // pip looks for its own next version.
      "https://pypi.org/simple/pip/",
  });
  return is_telemetry(url) || matches_any(patterns, url);
}

}  // namespace mm
