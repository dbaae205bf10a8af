#include "tests/formats/samples.h"
#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using formats::sample;

class ModelCommands : public Scenario {
 protected:
  static std::string local(const std::string& name) { return MODELMIRROR_SAMPLES "/" + name; }

  Outcome on_mirror(const Words& arguments) {
    return mirror.cli(arguments, {"MODELMIRROR_SERVER=" + mirror.url(),
                                  std::string("MODELMIRROR_ADMIN_TOKEN=") + Server::admin_token});
  }

  [[nodiscard]] std::string at_origin(const std::string& target) const {
    return "http://127.0.0.1:" + std::to_string(origin.port()) + target;
  }

  // Gives its hash.
  std::string store(const std::string& target, const std::string& content) {
    origin.on(target, file(content));
    EXPECT_TRUE(delivered(mirror.get("http://zoo.test" + target), content));
    EXPECT_TRUE(mirror.stores("http://zoo.test" + target));
    return sha256_hex(content);
  }

  // What NumPy finds in out.npz, as {name: [type, shape, values]}.
  Json loaded() {
    const Outcome outcome = run({.words = {"/usr/bin/python3", "-c", R"(
import json, numpy
print(json.dumps({name: [str(array.dtype), array.shape, [str(x) for x in array.flat]]
                  for name, array in numpy.load("out.npz").items()})))"},
                                 .home = mirror.scratch().path()});
    EXPECT_EQ(outcome.exit_code, 0) << outcome;
    return Json::parse(outcome.out);
  }

  Json extracted(const std::string& source, Words more = {}) {
    more.insert(more.begin(), {"extract", source, "-o", "out.npz"});
    const Outcome outcome = mirror.cli(more);
    EXPECT_EQ(outcome.exit_code, 0) << outcome;
    return loaded();
  }

  const Json weight = Json::parse(R"(["float32", [2, 3], ["0.0","1.0","2.0","3.0","4.0","5.0"]])");
};

TEST_F(ModelCommands, InspectExitsByTheVerdict) {
  const Outcome whole = mirror.cli({"inspect", local("onnx/external.onnx"), "--json"});
  EXPECT_EQ(whole.exit_code, 0) << whole;
  const Json report = Json::parse(whole.out);
  EXPECT_EQ(report["verdict"], "valid");
  EXPECT_EQ(report["inputs"],
            Json::parse(R"([{"name":"input","type":"FLOAT","shape":["batch",2]}])"));

  EXPECT_EQ(mirror.cli({"inspect", local("other/pointer.onnx")}).exit_code, 1);
  EXPECT_EQ(mirror.cli({"inspect", local("onnx/future.onnx")}).exit_code, 0);
  EXPECT_EQ(mirror.cli({"inspect", "absent.onnx"}).exit_code, 2);
}

TEST_F(ModelCommands, InspectFindsCompanionsBesideAUrl) {
  origin.on("/v1/loop.xml", file(sample("openvino/loop.xml")));
  const Outcome lonely = mirror.cli({"inspect", at_origin("/v1/loop.xml")});
  EXPECT_EQ(lonely.exit_code, 1) << lonely;
  EXPECT_TRUE(contains(lonely.out, "loop.bin is missing"));

  origin.on("/v1/loop.bin", file(sample("openvino/loop.bin")));
  EXPECT_TRUE(contains(mirror.cli({"inspect", at_origin("/v1/loop.xml")}).out, "verdict: valid"));
}

TEST_F(ModelCommands, InspectLeavesTheWeightsOfALargeUrlWhereTheyAre) {
  const std::string large = sample("gguf/whole.gguf") + std::string(17 * mib, '\0');
  origin.on("/ranges.gguf", file(large));
  origin.on("/plain.gguf", file(large, {.ranges = false}));

  EXPECT_TRUE(contains(mirror.cli({"inspect", at_origin("/ranges.gguf")}).out, "verdict: valid"));
  EXPECT_LT(origin.body_bytes_sent(), mib);
  EXPECT_TRUE(contains(mirror.cli({"inspect", at_origin("/plain.gguf")}).out, "verdict: valid"));
}

TEST_F(ModelCommands, TheApiTakesCompanionsFromTheStore) {
  mirror.start();
  const std::string hash = store("/v1/loop.xml", sample("openvino/loop.xml"));
  const auto verdict = [&] {
    return Json::parse(mirror.admin("GET", "/blobs/" + hash + "/inspect").body)["verdict"];
  };
  EXPECT_EQ(verdict(), "unchecked");
  store("/v1/loop.bin", sample("openvino/loop.bin"));
  EXPECT_EQ(verdict(), "valid");

  EXPECT_TRUE(contains(on_mirror({"inspect", hash}).out, "scores  f32 [?, 3]"));
  EXPECT_EQ(on_mirror({"extract", hash, "-o", "out.npz"}).exit_code, 0);
  EXPECT_EQ(loaded()["w"], weight);
  EXPECT_TRUE(has_status(mirror.admin("GET", "/blobs/" + sha256_hex("") + "/inspect"), 404));
  EXPECT_TRUE(has_status(mirror.admin("GET", "/blobs/nonsense/inspect"), 400));
}

TEST_F(ModelCommands, DiffTakesFilesUrlsAndHashes) {
  mirror.start();
  const std::string before = store("/v1/a.onnx", sample("onnx/linear.onnx"));
  const std::string after = store("/v2/a.onnx", sample("onnx/renamed.onnx"));

  for (const Words& words : {Words{"diff", before, after},
                             {"diff", local("onnx/linear.onnx"), "sha256:" + after},
                             {"diff", "http://zoo.test/v1/a.onnx", local("onnx/renamed.onnx")}}) {
    const Outcome outcome = on_mirror(words);
    EXPECT_EQ(outcome.exit_code, 1) << outcome;
    EXPECT_TRUE(outcome.out.starts_with("input renamed: input -> data\n")) << outcome;
  }
  EXPECT_EQ(on_mirror({"diff", before, local("onnx/retrained.onnx")}).exit_code, 0);
}

TEST_F(ModelCommands, NumPyLoadsTheWeightsOfOnnx) {
  Json expected = Json::parse(R"({
      "/block/Constant": ["int64", [2], ["-1", "1099511627776"]],
      "half": ["float16", [2], ["1.5", "-2.0"]], "small": ["int8", [3], ["-128", "0", "127"]],
      "__/flag": ["bool", [], ["True"]], "empty": ["float64", [0, 4], []],
      "nibbles": ["int8", [3], ["-1", "-8", "7"]]})");
  expected["w"] = weight;

  EXPECT_EQ(extracted(local("onnx/typed.onnx")), expected);
  EXPECT_EQ(extracted(local("onnx/external.onnx")), (Json{{"w", weight}}));
  EXPECT_EQ(extracted(local("onnx/joined.onnx"), {"--tensor", "choose/then_branch/w"}),
            (Json{{"choose/then_branch/w", weight}}));
}

TEST_F(ModelCommands, NumPyLoadsTheWeightsOfOpenVinoAndOfShards) {
  Json constants =
      Json::parse(R"({"count": ["int64", [], ["5"]], "mask": ["uint8", [4], ["1","0","1","1"]]})");
  Json tensors = Json::parse(R"({"brain": ["float32", [2], ["1.5", "-2.0"]],
      "eighth": ["float32", [4], ["1.0", "-448.0", "0.001953125", "nan"]],
      "step": ["int64", [], ["0"]]})");
  constants["w"] = tensors["w"] = weight;

  EXPECT_EQ(extracted(local("openvino/loop.xml")), constants);
  EXPECT_EQ(extracted(local("safetensors/m.safetensors.index.json")), tensors);
}

TEST_F(ModelCommands, AFailedExtractLeavesTheOldFile) {
  const std::string out = mirror.scratch().write("out.npz", "earlier");
  const std::string lonely = mirror.scratch().write("loop.xml", sample("openvino/loop.xml"));

  EXPECT_EQ(mirror.cli({"extract", lonely, "-o", out}).exit_code, 1);
  for (const char* tensor : {"absent", "words"}) {
    const Outcome outcome =
        mirror.cli({"extract", local("onnx/typed.onnx"), "--tensor", tensor, "-o", out});
    EXPECT_EQ(outcome.exit_code, 1) << outcome;
  }
  EXPECT_EQ(contents_of(out), "earlier");
  EXPECT_FALSE(fs::exists(out + ".part"));
}

}  // namespace
}  // namespace mm::test
