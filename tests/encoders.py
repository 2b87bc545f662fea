"""Tiny untrained encoders, saved as the hub would serve them."""


def write_whisper(folder, seed=0):
    import torch
    import transformers

    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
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
