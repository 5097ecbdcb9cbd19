"""Tiny models in transformers' format, with random weights."""

import torch
import transformers as hub
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "好吃",
    "great",
    "太慢",
    "awful",
    "今天",
    "外卖",
    "the",
    "food",
    "was",
    "a",
]
TRANSFORMER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
WHISPER = {"d_model": 16, "vocab_size": 4, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
for half in ("encoder", "decoder"):
    WHISPER |= {f"{half}_layers": 1, f"{half}_attention_heads": 2, f"{half}_ffn_dim": 16}
CONVS = {"conv_dim": (8, 8), "conv_stride": (10, 8), "conv_kernel": (10, 8), "num_conv_pos_embedding_groups": 2}


def tokenizer():
    words = Tokenizer(models.WordLevel({word: place for place, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)])
    words.enable_padding(length=10)  # As MiniLM's file does.
    words.enable_truncation(10)
    return hub.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]", model_max_length=12)


def image_processor():
    return hub.ViTImageProcessor(size={"height": 24, "width": 24}, image_mean=[0.3, 0.5, 0.7], image_std=[0.2] * 3)


def parts(name):
    match name:
        case "vit":
            return hub.ViTForImageClassification(
                hub.ViTConfig(image_size=24, patch_size=8, **TRANSFORMER)
            ), image_processor()
        case "resnet":
            sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
            return hub.ResNetModel(hub.ResNetConfig(**sizes)), image_processor()
        case "swin":
            sizes = {"embed_dim": 8, "depths": [1, 1], "num_heads": [2, 2], "window_size": 3}
            return hub.SwinModel(hub.SwinConfig(image_size=24, **sizes)), image_processor()
        case "mae":
            return hub.ViTMAEModel(hub.ViTMAEConfig(image_size=24, patch_size=8, **TRANSFORMER)), image_processor()
        case "dinov3":
            config = hub.DINOv3ViTConfig(image_size=24, patch_size=8, num_register_tokens=4, **TRANSFORMER)
            return hub.DINOv3ViTModel(config), image_processor()
        case "mobilevit":
            sizes = {"hidden_sizes": [8, 8, 8], "neck_hidden_sizes": [8] * 7, "initializer_range": 0.3}
            processor = hub.MobileViTImageProcessor(size={"shortest_edge": 64}, crop_size={"height": 64, "width": 64})
            return hub.MobileViTModel(hub.MobileViTConfig(image_size=64, **sizes)), processor
        case "efficientnet":  # Only its processor is peculiar.
            return parts("resnet")[0], hub.EfficientNetImageProcessor(size={"height": 24, "width": 24})
        case "siglip" | "clip":
            text = {"vocab_size": len(WORDS), "max_position_embeddings": 12, **TRANSFORMER}
            text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
            halves = {"text_config": text, "vision_config": {"image_size": 24, "patch_size": 8, **TRANSFORMER}}
            config = hub.SiglipConfig(**halves) if name == "siglip" else hub.CLIPConfig(**halves, projection_dim=8)
            return hub.AutoModel.from_config(config), image_processor(), tokenizer()
        case "bert":
            return hub.BertModel(hub.BertConfig(vocab_size=len(WORDS), **TRANSFORMER)).bfloat16(), tokenizer()
        case "t5":
            return hub.T5Model(hub.T5Config(vocab_size=len(WORDS), d_model=16, d_ff=16, num_layers=1)), tokenizer()
        case "whisper":
            return hub.WhisperModel(hub.WhisperConfig(**WHISPER)), hub.WhisperFeatureExtractor()
        case "wav2vec2":
            return hub.Wav2Vec2Model(hub.Wav2Vec2Config(**TRANSFORMER, **CONVS)), hub.Wav2Vec2FeatureExtractor()


def write_hub_model(name, folder):
    torch.manual_seed(0)
    for part in parts(name):
        part.save_pretrained(folder)
    return folder
