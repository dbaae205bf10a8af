#include <fmt/core.h>

#include "common/text.h"
#include "tests/support/scenario.h"

namespace mm::test {
namespace {

struct Downloader {
  const char* name;
  const char* command;  // Writes the URL that follows it to standard output.
};

void PrintTo(const Downloader& downloader, std::ostream* stream) { *stream << downloader.name; }

constexpr Downloader curl{"curl", "curl -fsSL"};
constexpr Downloader wget{"wget", "wget --tries=1 --no-verbose -O -"};
// Read in blocks and without a length check, as torch.hub does.
constexpr Downloader urllib{"urllib", R"(python3 -c '
import shutil, sys, urllib.request
shutil.copyfileobj(urllib.request.urlopen(sys.argv[1]), sys.stdout.buffer)')"};
constexpr Downloader requests{"requests", R"(python3 -c '
import sys, requests
response = requests.get(sys.argv[1])
response.raise_for_status()
sys.stdout.buffer.write(response.content)')"};

class UnmodifiedJob : public Scenario, public testing::WithParamInterface<Downloader> {
 protected:
  Outcome download(const std::string& target) {
    return mirror.job(fmt::format("{} '{}'", GetParam().command, target));
  }

  void expect_model_from(const std::string& target) {
    const Outcome outcome = download(target);
    EXPECT_EQ(outcome.exit_code, 0) << outcome;
    EXPECT_TRUE(outcome.out == model) << outcome;
  }
};

TEST_P(UnmodifiedJob, GetsItsModelBeforeAndAfterUpstreamDies) {
  origin.on("/copy", file(model));
  mirror.start_with({{url, "https://bucket.test/copy"}, {secure_url, "https://bucket.test/copy"}},
                    {"--strict"});

  expect_model_from(url);
  expect_model_from(secure_url);
  origin.go_down();
  expect_model_from(secure_url);
}

TEST_P(UnmodifiedJob, FailsOnAUrlOutsideAStrictMap) {
  mirror.start_with(empty_map(), {"--strict"});

  const Outcome outcome = download(secure_url);
  EXPECT_NE(outcome.exit_code, 0);
  EXPECT_TRUE(contains(outcome.err, "403"));
}

TEST_P(UnmodifiedJob, FailsOnBytesThatProveWrongAtTheVeryEnd) {
  origin.on(path, file(other_model, {.headers = {{"Repr-Digest", repr_digest(model)}}}));
  mirror.start({"--retry-window", "1s"});

  for (const std::string& target : {url, secure_url}) {
    const std::size_t asked = origin.requests().size();
    const Outcome outcome = download(target);
    EXPECT_NE(outcome.exit_code, 0) << target;
    EXPECT_GT(origin.requests().size(), asked) << outcome;
  }
}

INSTANTIATE_TEST_SUITE_P(RealClients, UnmodifiedJob, testing::Values(curl, wget, urllib, requests),
                         testing::PrintToStringParamName());

using RealClients = Scenario;

TEST_F(RealClients, CurlAndWgetContinueAPartialFile) {
  origin.on(path, file(model));
  mirror.start();

  for (const std::string command : {"curl -fsS -C - -o partial ", "wget -q -c -O partial "}) {
    const std::string partial = mirror.scratch().write("partial", model.substr(0, 300'000));
    const Outcome outcome = mirror.job(command + secure_url);
    EXPECT_EQ(outcome.exit_code, 0) << outcome;
    EXPECT_TRUE(contents_of(partial) == model) << command;
  }
}

TEST_F(RealClients, EnvShSetsUpEveryKnownToolAndSparesLocalAddresses) {
  mirror.start();
  const auto value_of = [&](const std::string& name) { return mirror.job("printenv " + name).out; };

  for (const char* name : {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"}) {
    EXPECT_TRUE(contains(value_of(name), mirror.url())) << name;
  }
  for (const char* name : {"no_proxy", "NO_PROXY"}) {
    const std::string spared = value_of(name);
    for (const char* part : {"localhost", "127.0.0.1", "169.254."})
      EXPECT_TRUE(contains(spared, part));
    EXPECT_FALSE(contains(spared, "[")) << "brackets crash huggingface_hub";
  }
  const std::string ca = mirror.get("/ca.pem").body;
  for (const char* name :
       {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
        "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE"}) {
    EXPECT_TRUE(contains(mirror.job(fmt::format("cat \"$(printenv {})\"", name)).out, ca)) << name;
  }
}

// Serves the repositories under a folder through git's own CGI program.
Script git_host(const std::filesystem::path& root) {
  return [root](Exchange& exchange) {
    const Request& request = exchange.request();
    const auto [location, query] = cut(request.target, '?');
    const Words variables = {"GIT_HTTP_EXPORT_ALL=1",
                             "GIT_PROJECT_ROOT=" + root.string(),
                             "REQUEST_METHOD=" + request.method,
                             fmt::format("PATH_INFO={}", location),
                             fmt::format("QUERY_STRING={}", query),
                             "CONTENT_TYPE=" + request.headers["Content-Type"],
                             "HTTP_CONTENT_ENCODING=" + request.headers["Content-Encoding"],
                             "HTTP_GIT_PROTOCOL=" + request.headers["Git-Protocol"]};
    const std::string output = run({{"git", "http-backend"}, root, variables, request.body}).out;
    const std::size_t body_at = output.find("\r\n\r\n") + 4;
    exchange.raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n" + output.substr(0, body_at));
    exchange.send(chunk(output.substr(body_at))).send(chunk(""));
  };
}

TEST_F(RealClients, GitClonesAndPullsThroughAnInterceptedHost) {
  mirror.scratch().write("model", model);
  origin.on("/repo/info/refs", git_host(mirror.scratch().path()));
  origin.on("/repo/git-upload-pack", git_host(mirror.scratch().path()));
  mirror.start_with(map_with_rules({rule("https://zoo.test/*/raw/**", "mirror")}));

  // Git trusts the mirror's CA and not the origin's, so it cannot have had a blind tunnel.
  const Outcome outcome = mirror.job(R"(
    git config --global user.name Tests
    git config --global user.email tests@zoo.test
    git init -q repo
    git -C repo commit -q --allow-empty -m first
    git clone -q https://zoo.test/repo clone
    mv model repo
    git -C repo add model
    git -C repo commit -q -m second
    git -C clone pull -q
    cat clone/model)");

  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_TRUE(outcome.out == model) << outcome;
}

}  // namespace
}  // namespace mm::test
