#include "tests/formats/samples.h"

namespace mm::formats {
namespace {

TEST(Onnx, ListsTheInterfaceWithoutInputsThatHaveDefaults) {
  const Report report = Folder("onnx").inspect("linear.onnx");

  EXPECT_THAT(report, IsValid());
  EXPECT_THAT(listed(report.inputs), ElementsAre("input FLOAT [batch, 2]"));
  EXPECT_THAT(listed(report.outputs), ElementsAre("output FLOAT [batch, 3]"));
  EXPECT_EQ(report.opsets.at("ai.onnx"), 13);
  EXPECT_EQ(report.facts["producer_name"], "samples");
}

TEST(Onnx, TellsApartTheWeightsOfTwoGraphsJoinedUnderAnIf) {
  const Report report = Folder("onnx").inspect("joined.onnx");

  EXPECT_THAT(report, IsValid());
  EXPECT_THAT(listed(report.inputs), ElementsAre("input FLOAT [batch, 2]", "is_16k BOOL []"));
  EXPECT_THAT(listed(report.tensors),
              testing::UnorderedElementsAre("choose/then_branch/w FLOAT [2, 3]",
                                            "choose/else_branch/w FLOAT [2, 3]"));
  EXPECT_EQ(report.facts["operators"], (Json{{"If", 1}, {"MatMul", 2}}));
}

TEST(Onnx, NeedsItsExternalDataWholeButAllowsGaps) {
  const std::string data = "data/onnx::w";
  Folder folder("onnx");
  folder.files[data] += "more";
  EXPECT_THAT(folder.inspect("external.onnx"), IsValid());

  folder.files[data].resize(31);
  EXPECT_THAT(folder.inspect("external.onnx"), Blames(Fault::wrong_companion, data, "too short"));
  folder.files[data] = sample("other/pointer.onnx");
  EXPECT_THAT(folder.inspect("external.onnx"), Blames(Fault::wrong_companion, data, "LFS"));
  folder.files.erase(data);
  EXPECT_THAT(folder.inspect("external.onnx"), Blames(Fault::missing_companion, data, data));
}

TEST(Onnx, NeverOpensANameOutsideItsFolder) {
  Folder folder("onnx");
  const Report report = folder.inspect("escaping.onnx", {.digests = true});

  EXPECT_THAT(report, Blames(Fault::unsafe_name, "", "../secret"));
  EXPECT_THAT(report.companions, IsEmpty());
  EXPECT_THAT(folder.asked, IsEmpty());
}

TEST(OpenVino, ReadsThroughBodiesAndKeepsTheirPortsOut) {
  const Report report = Folder("openvino").inspect("loop.xml");

  EXPECT_THAT(report, IsValid());
  EXPECT_THAT(listed(report.inputs), ElementsAre("input f32 [?, 1..8]"));
  EXPECT_THAT(listed(report.outputs), ElementsAre("scores f32 [?, 3]"));
  EXPECT_THAT(listed(report.tensors), ElementsAre("w f32 [2, 3]", "mask u1 [4]", "count i64 []"));
  EXPECT_EQ(report.tensors.back().offset, 24);
  EXPECT_EQ(report.facts["producer_version"], "2025.1");
}

TEST(OpenVino, ReadsVersionsBeforeTen) {
  const Report report = Folder("openvino").inspect("old.xml");

  EXPECT_THAT(report, IsValid());
  EXPECT_THAT(listed(report.outputs), ElementsAre("fc f32 [?, 3]"));
  EXPECT_THAT(listed(report.tensors), ElementsAre("fc/weights f32 [6]"));
}

TEST(OpenVino, NoticesAWrongBinFromEitherSide) {
  Folder folder("openvino");
  EXPECT_THAT(folder.inspect("loop.bin"), IsValid());
  std::swap(folder.files["loop.bin"], folder.files["old.bin"]);

  EXPECT_THAT(folder.inspect("loop.xml"), Blames(Fault::wrong_companion, "loop.bin", "loop.xml"));
  EXPECT_THAT(folder.inspect("loop.bin"), Blames(Fault::wrong_companion, "loop.xml", "loop.bin"));
  EXPECT_THAT(folder.inspect("old.xml"), Blames(Fault::suspect_companion, "old.bin", "old.xml"));
}

TEST(OpenVino, ExpandsNoEntity) {
  const Report report = inspect_alone(
      R"(<!DOCTYPE net [<!ENTITY a "aaaa">]><net name="&a;" version="11"><layers/></net>)",
      "a.xml");

  EXPECT_THAT(report, IsUnchecked());
  EXPECT_FALSE(report.facts.contains("name"));
}

TEST(MindRecord, ReadsTheHeaderAndFindsEveryShard) {
  Folder folder("mindrecord");
  const Report report = folder.inspect("set.mindrecord0");

  EXPECT_THAT(report, IsValid());
  EXPECT_THAT(listed(report.columns), ElementsAre("image bytes []", "label int32 []"));
  EXPECT_EQ(report.facts["rows"], 3);
  EXPECT_EQ(report.facts["rows_in_all_shards"], 5);
  EXPECT_THAT(report.companions,
              ElementsAre(Companion{"set.mindrecord0.db"}, Companion{"set.mindrecord1"},
                          Companion{"set.mindrecord1.db"}));

  folder.files.erase("set.mindrecord1");
  EXPECT_THAT(folder.inspect("set.mindrecord0"),
              Blames(Fault::missing_companion, "set.mindrecord1", "missing"));
}

TEST(MindRecord, NoticesAStaleIndexThatHasTheRightName) {
  const std::string data = "set.mindrecord0";
  const std::string index = data + ".db";
  Folder folder("mindrecord");

  folder.files[index] = sample("resized/" + index);
  EXPECT_THAT(folder.inspect(data), Blames(Fault::wrong_companion, index, "3 of 3 rows"));
  folder.files[index] = sample("relabelled/" + index);
  EXPECT_THAT(folder.inspect(data), Blames(Fault::wrong_companion, index, "1 of 3 rows"));
  EXPECT_THAT(folder.inspect(index), Blames(Fault::wrong_companion, data, "index values"));
  folder.files[index] = folder.files["set.mindrecord1.db"];
  EXPECT_THAT(folder.inspect(data), Blames(Fault::wrong_companion, index, "written for"));
  folder.files[index] = sample("other/notes.db");
  EXPECT_THAT(folder.inspect(data), Blames(Fault::wrong_companion, index, "not a MindRecord"));
}

TEST(Safetensors, ChecksASetFromItsIndexOrFromAnyShard) {
  const std::string index = "m.safetensors.index.json";
  const std::string first = "m-00001-of-00002.safetensors";
  const std::string second = "m-00002-of-00002.safetensors";
  Folder folder("safetensors");
  EXPECT_THAT(folder.inspect(first), IsValid());
  EXPECT_EQ(folder.inspect(index).tensors.size(), 4);

  folder.replace(second, "brain", "other");
  EXPECT_THAT(folder.inspect(index), Blames(Fault::wrong_companion, second, "brain"));
  EXPECT_THAT(folder.inspect(first), Blames(Fault::wrong_companion, second, "brain"));
  folder.files.erase(index);
  EXPECT_THAT(folder.inspect(first), IsValid());
  folder.files.erase(second);
  EXPECT_THAT(folder.inspect(first), Blames(Fault::missing_companion, second, second));
}

TEST(Safetensors, RefusesRangesThatDoNotFit) {
  const std::string name = "whole.safetensors";
  for (const auto& [old, now] :
       {std::pair{"[2, 3]", "[2, 4]"}, {"[24, 28]", "[20, 24]"}, {"\"step\"", "\"w\"   "}}) {
    Folder folder("safetensors");
    folder.replace(name, old, now);
    EXPECT_THAT(folder.inspect(name), IsRefused()) << now;
  }
  EXPECT_THAT(inspect_alone(sample("safetensors/" + name) + "x", name), IsRefused());
}

TEST(Gguf, ListsTensorsAndMetadata) {
  const Report report = Folder("gguf").inspect("whole.gguf");

  EXPECT_THAT(listed(report.tensors), ElementsAre("a Q8_0 [32, 16]", "b Q8_0 [32, 16]"));
  EXPECT_EQ(report.facts["metadata"]["general.architecture"], "llama");
  EXPECT_EQ(report.facts["metadata"]["tokens"]["count"], 2);
}

TEST(Gguf, NeedsEachPartOfASplitSetInItsPlace) {
  const std::string first = "m-00001-of-00002.gguf";
  const std::string second = "m-00002-of-00002.gguf";
  Folder folder("gguf");
  EXPECT_THAT(folder.inspect(second), IsValid());

  folder.files[second] = folder.files[first];
  EXPECT_THAT(folder.inspect(first), Blames(Fault::wrong_companion, second, second));
  folder.files.erase(second);
  EXPECT_THAT(folder.inspect(first), Blames(Fault::missing_companion, second, second));
}

TEST(Tflite, PrefersTheDynamicShape) {
  const Report report = Folder("other").inspect("linear.tflite");

  EXPECT_THAT(listed(report.inputs), ElementsAre("input FLOAT32 [?, 2]"));
  EXPECT_THAT(listed(report.outputs), ElementsAre("output INT8 [1, 3]"));
  EXPECT_THAT(listed(report.tensors), ElementsAre("w FLOAT32 [2, 3]"));
}

TEST(PyTorch, NamesWhatItsPickleWouldImport) {
  for (const char* name : {"legacy.pt", "modern.pt"}) {
    EXPECT_EQ(Folder("other").inspect(name).facts["pickle_globals"],
              Json::array({"torch FloatStorage"}));
  }
}

TEST(Archives, ListWhatTheyHold) {
  Folder folder("other");
  EXPECT_THAT(listed(folder.inspect("stored.npz").tensors), ElementsAre("w <f4 [2, 3]"));
  EXPECT_THAT(listed(folder.inspect("packed.npz").tensors), ElementsAre("w <f4 [2, 3]"));
  EXPECT_EQ(folder.inspect("plain.zip").facts["entries"], (Json{{"labels.txt", 8}}));
  EXPECT_EQ(folder.inspect("bundle.tar").facts["entries"].begin().key().size(), 157);
  folder.files["labels.gz"] += folder.files["labels.gz"];
  EXPECT_EQ(folder.inspect("labels.gz").facts["unpacked_size"], 800);
}

}  // namespace
}  // namespace mm::formats
