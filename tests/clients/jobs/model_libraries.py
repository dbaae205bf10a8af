"""`make FOLDER SEED` saves tiny models and a dataset. `load NAME` prints a number from one."""

import sys
from pathlib import Path


def make(folder, seed):
    import datasets
    import diffusers
    import sentence_transformers
    import torch
    import transformers

    torch.manual_seed(seed)
    bert = folder / "bert"
    config = transformers.BertConfig(vocab_size=8, hidden_size=8, num_hidden_layers=1,
                                     num_attention_heads=1, intermediate_size=8)
    transformers.BertModel(config).save_pretrained(bert)
    (bert / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nmodel\n")
    sentence_transformers.SentenceTransformer(str(bert)).save(str(folder / "sentences"),
                                                              create_model_card=False)
    unet = diffusers.UNet2DModel(block_out_channels=(4,), norm_num_groups=2, attention_head_dim=4,
                                 down_block_types=("DownBlock2D",), up_block_types=("UpBlock2D",))
    diffusers.DDPMPipeline(unet, diffusers.DDPMScheduler()).save_pretrained(folder / "images")
    (folder / "rows").mkdir()
    datasets.Dataset.from_dict({"n": [seed] * 9}).to_parquet(folder / "rows/train.parquet")


def load(library):
    if library == "transformers":
        from transformers import AutoModel, AutoTokenizer
        AutoTokenizer.from_pretrained("acme/bert")
        return AutoModel.from_pretrained("acme/bert").get_input_embeddings().weight.sum().item()
    if library == "sentence-transformers":
        from sentence_transformers import SentenceTransformer
        return SentenceTransformer("acme/sentences").encode("model")[0].item()
    if library == "diffusers":
        from diffusers import DiffusionPipeline
        return DiffusionPipeline.from_pretrained("acme/images").unet.conv_in.weight.sum().item()
    from datasets import load_dataset
    rows = load_dataset("acme/rows", split="train", streaming=library == "streaming")
    return sum(row["n"] for row in rows)


if sys.argv[1] == "make":
    make(Path(sys.argv[2]), int(sys.argv[3]))
else:
    print(load(sys.argv[2]))
