#include <gmock/gmock.h>

#include <cstdlib>

#include "config/machine.h"
#include "config/options.h"
#include "tests/config/examples.h"
#include "tests/support/scratch.h"

namespace mm {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Loading : public testing::Test {
 protected:
  Loading() {
    set_variable("HOME", "/home/ci");
    set_variable("XDG_DATA_HOME", "");
  }

  ~Loading() override {
    for (const auto& [name, value] : saved_) ::setenv(name.c_str(), value.c_str(), 1);
  }

  void set_variable(const std::string& name, const std::string& value) {
    saved_.emplace(name, environment_variable(name));
    ::setenv(name.c_str(), value.c_str(), 1);
  }

  GivenOptions config(std::string_view json) const {
    return {{"config", {folder.write("config.json", json)}}};
  }

  static Settings load(const GivenOptions& flags) { return load_settings(flags, {}).value(); }

  static std::string refusal(const GivenOptions& flags, const GivenOptions& environment = {}) {
    return load_settings(flags, environment).error().message();
  }

  test::Scratch folder;

 private:
  std::map<std::string, std::string> saved_;
};

TEST_F(Loading, HasSafeDefaults) {
  const Settings settings = load({});
  EXPECT_EQ(settings.listen.str(), "127.0.0.1:8080");
  EXPECT_EQ(settings.data_dir, "/home/ci/.local/share/modelmirror");
  EXPECT_GE(settings.threads, 1);
  EXPECT_TRUE(settings.upstream.allowed.empty());
}

TEST_F(Loading, FindsTheDataFolderByXdg) {
  set_variable("XDG_DATA_HOME", "/data");
  EXPECT_EQ(load({}).data_dir, "/data/modelmirror");
  set_variable("XDG_DATA_HOME", "relative");
  set_variable("HOME", "");
  EXPECT_THAT(refusal({}), HasSubstr("pass --data-dir"));
}

TEST_F(Loading, PutsEachOptionInItsOwnField) {
  const Settings settings = load(config(R"({
      "listen": "[::1]:0", "data-dir": "~/d", "map": "m.json", "threads": 3.0, "alias": "Mirror.test",
      "offline": true, "verify_first": "yes", "allow-client": ["10.0.0.0/8", "::1"],
      "client-token": "c", "admin-token": "a", "allow-upstream": "127.0.0.0/8",
      "upstream-ca": "/u.pem", "upstream-proxy": "p.test:3128", "connect-to": ["::[::1]:81"],
      "stall-timeout": 1, "retry-window": "2s", "idle-timeout": "3s", "drain-timeout": 0,
      "ca-cert": "/c.pem", "ca-key": "/k.pem"})"));
  EXPECT_EQ(settings.listen.str(), "[::1]:0");
  EXPECT_EQ(settings.data_dir, "/home/ci/d");
  EXPECT_EQ(settings.map_file, folder.path() / "m.json");
  EXPECT_EQ(settings.threads, 3);
  EXPECT_THAT(settings.aliases, ElementsAre("mirror.test"));
  EXPECT_TRUE(settings.offline && settings.verify_first && !settings.strict);
  EXPECT_EQ(settings.allowed_clients.size(), 2);
  EXPECT_EQ(settings.client_token, "c");
  EXPECT_EQ(settings.admin_token, "a");
  EXPECT_EQ(settings.upstream.allowed.size(), 1);
  EXPECT_EQ(settings.upstream.ca_file, "/u.pem");
  EXPECT_EQ(settings.upstream.proxy, "http://p.test:3128");
  EXPECT_THAT(settings.upstream.connect_to, ElementsAre("::[::1]:81"));
  EXPECT_EQ(settings.upstream.stall_timeout, 1s);
  EXPECT_EQ(settings.upstream.retry_window, 2s);
  EXPECT_EQ(settings.idle_timeout, 3s);
  EXPECT_EQ(settings.drain_timeout, 0s);
  EXPECT_EQ(settings.ca_cert, "/c.pem");
  EXPECT_EQ(settings.ca_key, "/k.pem");
}

TEST_F(Loading, FlagsBeatTheEnvironmentWhichBeatsTheFile) {
  GivenOptions environment =
      config(R"({"threads": 1, "alias": ["file"], "strict": true, "offline": true})");
  environment.insert({{"threads", {"2"}}, {"alias", {"variable"}}, {"strict", {"0"}}});
  const Settings settings = load_settings({{"threads", {"3"}}}, environment).value();
  EXPECT_EQ(settings.threads, 3);
  EXPECT_THAT(settings.aliases, ElementsAre("variable"));
  EXPECT_FALSE(settings.strict);
  EXPECT_TRUE(settings.offline);
}

TEST_F(Loading, ReadsVariablesAndSplitsOnlyLists) {
  set_variable("MODELMIRROR_ALLOW_CLIENT", "10.0.0.0/8, ::1");
  set_variable("MODELMIRROR_ADMIN_TOKEN", "a,b\n");
  set_variable("MODELMIRROR_MAP", "");
  const GivenOptions given = options_from_environment();
  EXPECT_THAT(given.at("allow-client"), ElementsAre("10.0.0.0/8", "::1"));
  EXPECT_THAT(given.at("admin-token"), ElementsAre("a,b"));
  EXPECT_FALSE(given.contains("map"));
}

TEST_F(Loading, SaysWhereABadValueCameFrom) {
  EXPECT_THAT(refusal({{"threads", {"0"}}}), HasSubstr("--threads: \"0\""));
  EXPECT_THAT(refusal({}, {{"strict", {"maybe"}}}), HasSubstr("MODELMIRROR_STRICT: \"maybe\""));
  EXPECT_THAT(refusal(config(R"({"stall-timeout": 0})")),
              HasSubstr("config.json: \"stall-timeout\": \"0\""));
}

TEST_F(Loading, RefusesAConfigFileThatItWouldHaveToGuessAt) {
  EXPECT_THAT(refusal(config(R"({"stict": true})")), HasSubstr("did you mean \"strict\""));
  EXPECT_THAT(refusal(config(R"({"map": ["a", "b"]})")), HasSubstr("a single value"));
  EXPECT_THAT(refusal(config(R"({"client-token": false})")), HasSubstr("a string"));
  EXPECT_THAT(refusal(config(R"({"data-dir": "a", "data_dir": "b"})")), HasSubstr("twice"));
  EXPECT_THAT(refusal(config("{\n\"strict\"\n}")),
              HasSubstr("config.json: invalid JSON at line 3"));
  EXPECT_THAT(refusal({{"config", {folder.path() / "absent"}}}), HasSubstr("No such file"));
}

TEST_F(Loading, WillNotRunAnOpenProxy) {
  EXPECT_THAT(refusal({{"listen", {":8080"}}}),
              AllOf(HasSubstr("--allow-client"), HasSubstr("--client-token")));
  EXPECT_THAT(refusal({{"listen", {":8080"}}, {"client-token", {""}}}), HasSubstr("empty"));
  EXPECT_TRUE(load_settings({{"listen", {":8080"}}, {"client-token", {"t"}}}, {}));
  EXPECT_TRUE(load_settings({{"listen", {":8080"}}, {"allow-client", {"10.0.0.0/8"}}}, {}));
}

TEST_F(Loading, NeedsACertificateAndItsKeyTogether) {
  EXPECT_THAT(refusal({{"ca-cert", {"c.pem"}}}), HasSubstr("give both"));
  EXPECT_THAT(refusal({{"ca-key", {"k.pem"}}}), HasSubstr("give both"));
}

TEST_F(Loading, ChecksConnectTo) {
  for (const char* value : {":::", "h.test:443:127.0.0.1:8443", "[::1]:80:[::2]:"}) {
    EXPECT_TRUE(load_settings({{"connect-to", {value}}}, {})) << value;
  }
  for (const char* value : {"", "::", "h.test:443:127.0.0.1", "h:x:g:1", "h:1:g:1:1", "*:1:g:1"}) {
    EXPECT_THAT(refusal({{"connect-to", {value}}}), HasSubstr("HOST:PORT:HOST2:PORT2")) << value;
  }
}

TEST_F(Loading, RepeatsNoSecretInAnError) {
  EXPECT_THAT(refusal({{"client-token", {"secret/"}}}), Not(HasSubstr("secret")));
  EXPECT_THAT(refusal({}, {{"admin-token", {"a secret"}}}), Not(HasSubstr("secret")));
  EXPECT_THAT(refusal({{"upstream-proxy", {"ftp://me:secret@p"}}}), Not(HasSubstr("secret")));
}

TEST_F(Loading, TheExampleLoadsAndFindsItsMap) {
  const Settings settings = load({{"config", {example_file("config/example.json")}}});
  EXPECT_TRUE(std::filesystem::equivalent(settings.map_file, example_file("url_map.json")));
}

TEST(Options, AreAllInTheManual) {
  const std::string manual = test::contents_of(example_file("docs/settings.md"));
  for (const Option& option : options()) {
    const std::string name =
        option.is_flag ? std::string("`--").append(option.name) : variable_name(option);
    EXPECT_NE(manual.find(name), std::string::npos) << name;
  }
}

TEST(CgroupCores, AreTheTightestQuotaOnTheWayUp) {
  const test::Scratch mount;
  std::filesystem::create_directories(mount.path() / "pod/job");
  mount.write("pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cores(mount.path(), "/pod/job"), std::nullopt);
  mount.write("cpu.max", "800000 100000\n");
  mount.write("pod/cpu.max", "150000 100000\n");
  EXPECT_EQ(cgroup_cores(mount.path(), "/pod/job"), 2);
}

TEST(CgroupCores, ComeFromVersionOneToo) {
  const test::Scratch mount;
  std::filesystem::create_directories(mount.path() / "cpu");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  mount.write("cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_cores(mount.path(), "/"), std::nullopt);
  mount.write("cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cgroup_cores(mount.path(), "/"), 1);
}

}  // namespace
}  // namespace mm
