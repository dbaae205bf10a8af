#include "config/options.h"

#include <array>
#include <cctype>

#include "config/option_values.h"

namespace mm {
namespace {

template <class T>
Result<void> store(T& setting, Result<T> value) {
  if (!value) return value.error();
  setting = std::move(*value);
  return {};
}

template <class T>
Result<void> store(std::optional<T>& setting, Result<T> value) {
  return store(setting.emplace(), std::move(value));
}

template <class T>
Result<void> store(std::vector<T>& list, Result<T> value) {
  if (!value) return value.error();
  list.push_back(std::move(*value));
  return {};
}

template <class T>
T& field_of(Settings& settings, T Settings::* field) {
  return settings.*field;
}

template <class T>
T& field_of(Settings& settings, T UpstreamSettings::* field) {
  return settings.upstream.*field;
}

template <class T>
T& field_of(Settings& settings, T StoreSettings::* field) {
  return settings.store.*field;
}

template <class T>
T& field_of(Settings& settings, T BucketSettings::* field) {
  return settings.bucket.*field;
}

// The setter that parses a value into a field, or onto its end if that is a list.
template <auto field, auto parse>
Result<void> into(Settings& settings, std::string_view value) {
  return store(field_of(settings, field), parse(value));
}

constexpr auto table = std::to_array<Option>({
    {.name = "listen",
     .value_name = "ADDRESS:PORT",
     .help = "Where to listen; port 0 takes a free one (default 127.0.0.1:8080)",
     .set = into<&Settings::listen, Endpoint::parse>},
    {.name = "data-dir",
     .value_name = "DIR",
     .help = "Where files, the catalog and the CA are kept (default ~/.local/share/modelmirror)",
     .set = into<&Settings::data_dir, parse_path>},
    {.name = "map",
     .value_name = "FILE",
     .help = "The URL map, reloaded when it changes (default: the models preset)",
     .set = into<&Settings::map_file, parse_path>},
    {.name = "threads",
     .value_name = "COUNT",
     .help = "Network threads (default: the usable cores)",
     .set = into<&Settings::threads, parse_thread_count>},
    {.name = "alias",
     .value_name = "HOST",
     .help = "Another host name by which clients reach this server",
     .repeatable = true,
     .set = into<&Settings::aliases, parse_host_name>},
    {.name = "strict",
     .help = "Refuse URLs that are not in the map",
     .set = into<&Settings::strict, parse_switch>},
    {.name = "offline",
     .help = "Serve only what is stored, and never connect upstream",
     .set = into<&Settings::offline, parse_switch>},
    {.name = "verify-first",
     .help = "Also send no byte before a hash that upstream announces has passed",
     .set = into<&Settings::verify_first, parse_switch>},
    {.name = "max-size",
     .value_name = "SIZE",
     .help = "The most that stored and unfinished files may take, such as 500G",
     .set = into<&StoreSettings::max_size, parse_size>},
    {.name = "min-free",
     .value_name = "SIZE",
     .help = "How much of the disk to leave free (default: 5% of it)",
     .set = into<&StoreSettings::min_free, parse_size>},
    {.name = "abandon-after",
     .value_name = "DURATION",
     .help = "How long an unfinished file is kept for resuming (default 24h)",
     .set = into<&StoreSettings::abandon_after, parse_duration>},
    {.name = "scrub-interval",
     .value_name = "DURATION",
     .help = "How often each stored file is hashed again (default 7d)",
     .set = into<&StoreSettings::scrub_interval, parse_timeout>},
    {.name = "scrub-rate",
     .value_name = "SIZE",
     .help = "Bytes a second that this may read; 0 turns it off (default 16M)",
     .set = into<&StoreSettings::scrub_rate, parse_size>},
    {.name = "allow-client",
     .value_name = "CIDR",
     .help = "A network whose clients may use the mirror",
     .repeatable = true,
     .set = into<&Settings::allowed_clients, Cidr::parse>},
    {.name = "client-token",
     .value_name = "TOKEN",
     .help = "A secret that clients give as the proxy password, or as a /t/TOKEN prefix",
     .set = into<&Settings::client_token, parse_client_token>},
    // Any user of the machine can read a command line.
    {.name = "admin-token",
     .value_name = "TOKEN",
     .help = "The admin API's bearer token (default: admin.token in the data folder)",
     .is_flag = false,
     .set = into<&Settings::admin_token, parse_admin_token>},
    {.name = "allow-upstream",
     .value_name = "CIDR",
     .help = "A loopback, link-local or private network that may be fetched from",
     .repeatable = true,
     .set = into<&UpstreamSettings::allowed, Cidr::parse>},
    {.name = "upstream-ca",
     .value_name = "FILE",
     .help = "PEM certificates to trust upstream (default: the system's roots)",
     .set = into<&UpstreamSettings::ca_file, parse_path>},
    {.name = "upstream-proxy",
     .value_name = "URL",
     .help = "A proxy for every upstream connection",
     .set = into<&UpstreamSettings::proxy, parse_proxy_url>},
    {.name = "connect-to",
     .value_name = "HOST:PORT:HOST2:PORT2",
     .help = "Connect to HOST2:PORT2 in place of HOST:PORT, as in curl",
     .repeatable = true,
     .set = into<&UpstreamSettings::connect_to, parse_connect_to>},
    {.name = "stall-timeout",
     .value_name = "DURATION",
     .help = "Drop and resume an upstream that is silent this long (default 15s)",
     .set = into<&UpstreamSettings::stall_timeout, parse_timeout>},
    {.name = "retry-window",
     .value_name = "DURATION",
     .help = "Keep retrying a fetch that makes no progress for this long (default 30s)",
     .set = into<&UpstreamSettings::retry_window, parse_duration>},
    {.name = "upstream-connections",
     .value_name = "COUNT",
     .help = "Connections to one host, for parallel segments (default 8)",
     .set = into<&UpstreamSettings::connections_per_host, parse_limit>},
    {.name = "upstream-rate",
     .value_name = "SIZE",
     .help = "Bytes a second that all fills together may fetch (default: no limit)",
     .set = into<&UpstreamSettings::rate, parse_size>},
    {.name = "parent",
     .value_name = "URL",
     .help = "A shared mirror to ask before the sources",
     .set = into<&UpstreamSettings::parent, parse_parent>},
    {.name = "bucket",
     .value_name = "S3_URL",
     .help = "Share files, mappings and the CA with other nodes through s3://NAME/PREFIX",
     .set = into<&BucketSettings::path, parse_bucket_path>},
    {.name = "bucket-read-only",
     .help = "Read the bucket, and never write to it",
     .set = into<&BucketSettings::read_only, parse_switch>},
    {.name = "s3-endpoint",
     .value_name = "URL",
     .help = "The S3-compatible store that has the bucket (default: AWS)",
     .set = into<&BucketSettings::endpoint, parse_s3_endpoint>},
    {.name = "s3-region",
     .value_name = "REGION",
     .help = "The bucket's region (default: from the AWS variables or profile, or us-east-1)",
     .set = into<&BucketSettings::region, parse_region>},
    {.name = "hf-upstream",
     .value_name = "URL",
     .help = "The Hugging Face Hub (default https://huggingface.co)",
     .set = into<&UpstreamSettings::origin_aliases, parse_hub_url>},
    {.name = "hf-ttl",
     .value_name = "DURATION",
     .help = "How long a branch on the Hub is taken to stay at its commit (default 30s)",
     .set = into<&Settings::branch_ttl, parse_duration>},
    {.name = "upstream-token",
     .value_name = "HOST=FILE",
     .help = "The mirror's own token for a host, from a file or from env:NAME",
     .repeatable = true,
     .set = into<&UpstreamSettings::tokens, parse_upstream_token>},
    {.name = "share-with",
     .value_name = "CIDR",
     .help = "A network whose clients get what those tokens give",
     .repeatable = true,
     .set = into<&UpstreamSettings::token_sharers, Cidr::parse>},
    {.name = "credential-ttl",
     .value_name = "DURATION",
     .help = "How long upstream's yes to a client's credentials holds (default 10m)",
     .set = into<&Settings::credential_ttl, parse_duration>},
    {.name = "tls-cert",
     .value_name = "FILE",
     .help = "A certificate chain, to make the listener speak TLS",
     .set = into<&Settings::tls_cert, parse_path>},
    {.name = "tls-key",
     .value_name = "FILE",
     .help = "The private key of --tls-cert",
     .set = into<&Settings::tls_key, parse_path>},
    {.name = "ca-cert",
     .value_name = "FILE",
     .help = "Your own CA certificate for interception (default: one made in the data folder)",
     .set = into<&Settings::ca_cert, parse_path>},
    {.name = "ca-key",
     .value_name = "FILE",
     .help = "The private key of --ca-cert",
     .set = into<&Settings::ca_key, parse_path>},
    {.name = "max-connections",
     .value_name = "COUNT",
     .help = "Client connections at one time (default 20000)",
     .set = into<&Settings::max_connections, parse_limit>},
    {.name = "max-fills",
     .value_name = "COUNT",
     .help = "Files being fetched at one time (default 1000)",
     .set = into<&Settings::max_fills, parse_limit>},
    {.name = "prefetch",
     .value_name = "SIZE",
     .help = "Bytes of its map that `run` may fetch ahead of the job (default 32M; 0 for none)",
     .set = into<&Settings::prefetch_size, parse_size>},
    {.name = "idle-timeout",
     .value_name = "DURATION",
     .help = "Close a client connection that is idle this long (default 60s)",
     .set = into<&Settings::idle_timeout, parse_timeout>},
    {.name = "drain-timeout",
     .value_name = "DURATION",
     .help = "How long running responses get to finish after SIGTERM (default 10s)",
     .set = into<&Settings::drain_timeout, parse_duration>},
    {.name = "log-format",
     .value_name = "FORMAT",
     .help = "How the server logs: text, or json for one object a line (default text)",
     .set = into<&Settings::log_format, parse_log_format>},
    {.name = "config",
     .value_name = "FILE",
     .help = "A JSON file of these settings; flags and MODELMIRROR_* variables win over it"},
});

}  // namespace

std::span<const Option> options() { return table; }

std::string variable_name(const Option& option) {
  std::string name = "MODELMIRROR_";
  for (const char c : option.name) name += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return name;
}

}  // namespace mm
