"""Tiny untrained encoders, saved as the hub would serve them."""

import json


def write_whisper(folder, seed=0, layers=1):
    import torch
    import transformers

    sizes = {"layers": layers, "attention_heads": 2, "ffn_dim": 64}
    config = transformers.WhisperConfig(
        **{f"{half}_{name}": n for half in ("encoder", "decoder") for name, n in sizes.items()},
        **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 0),
        decoder_start_token_id=0,
        begin_suppress_tokens=None,
        d_model=16,
        vocab_size=4,
        init_std=0.1,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    saved = json.loads((folder / "config.json").read_text())
    saved["num_hidden_layers"] = layers  # As OpenAI's own have.
    (folder / "config.json").write_text(json.dumps(saved))
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return folder


def write_ast(folder):
    import torch
    import transformers

    config = transformers.ASTConfig(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=16
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.ASTForAudioClassification(config)
        torch.nn.init.normal_(model.base_model.embeddings.position_embeddings, std=0.1)
        model.save_pretrained(folder)
    transformers.ASTFeatureExtractor().save_pretrained(folder)
    return folder


def write_clap(folder, fused=False):
    import torch
    import transformers

    audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "enable_fusion": fused}
    audio |= {"depths": [1, 1, 2, 1], "num_attention_heads": [1, 1, 2, 2]}
    text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 4}
    config = transformers.ClapConfig(audio_config=audio, text_config=text, projection_dim=8)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.ClapModel(config).save_pretrained(folder)
    truncation = "fusion" if fused else "rand_trunc"
    transformers.ClapFeatureExtractor(truncation=truncation).save_pretrained(folder)
    return folder
