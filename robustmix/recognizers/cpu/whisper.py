"""Whisper, with the same results from less work."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from robustmix.recognizers.cpu.linears import Int8Linear, PackedLinear, replace_linears


def speed_up(network: Any, int8: bool) -> None:
    encode = network.model.encoder.forward

    def clip_by_clip(input_features: Tensor, **_: Any) -> Any:
        """A batch of windows overflows the cache, gains nothing, and could change how int8 rounds."""
        return BaseModelOutput(torch.cat([encode(window[None])[0] for window in input_features]))

    network.model.encoder.forward = clip_by_clip
    decoder, ends = network.model.decoder, np.ravel(network.generation_config.eos_token_id).tolist()

    def note_ends(_: Any, inputs: tuple[Tensor]) -> None:
        """A search goes on feeding a row its end until the whole batch has ended, and ignores what comes out."""
        ended = [token in ends for token in inputs[0][:, -1].tolist()]
        for layer in decoder.layers:
            layer.encoder_attn.ended = ended

    decoder.embed_tokens.register_forward_pre_hook(note_ends)
    for layer in decoder.layers:
        layer.encoder_attn = CrossAttention(layer.encoder_attn)
    replace_linears(network, PackedLinear, "model.encoder")
    if int8:
        # In the decoder's few rows, int8 saves no time and adds errors.
        replace_linears(network.model.encoder, Int8Linear)


class CrossAttention(nn.Module):
    """The weights for keys go on the query, and those for values on the result.

    So every layer attends to the encoder's output itself, and no keys or values are made, kept or read.
    """

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.q_proj, self.out_proj = original.q_proj, original.out_proj
        self.heads, self.scaling, self.index = (original.num_heads, -1), original.scaling, original.layer_idx
        self.to_keys = original.k_proj.weight.unflatten(0, self.heads)
        self.to_values = original.v_proj.weight.unflatten(0, self.heads).mT
        self.bias = original.v_proj.bias
        self.ended: list[bool] = []

    def forward(
        self, hidden: Tensor, key_value_states: Tensor, cache: Any = None, **_: Any
    ) -> tuple[Tensor, None]:
        if cache is not None and not cache.cross_attention_cache.get_seq_length(self.index):
            # A search that keeps its scores takes this cache apart by rows, and so needs some.
            cache.cross_attention_cache.update(*[hidden[:, None, :1, :1]] * 2, self.index)
        queries = self.q_proj(hidden).unflatten(2, self.heads).transpose(1, 2)
        rows = [
            row if ended else self._attend(row, encoded)
            for row, encoded, ended in zip(queries, key_value_states, self.ended, strict=True)
        ]
        return self.out_proj(torch.stack(rows).transpose(1, 2).flatten(2) + self.bias), None

    def _attend(self, queries: Tensor, encoded: Tensor) -> Tensor:
        """[heads, tokens, a head's size], from the same and [frames, size]."""
        wide, encoded = queries @ self.to_keys, encoded[None, None]
        heard = nn.functional.scaled_dot_product_attention(
            wide.flatten(0, 1)[None, None], encoded, encoded, scale=self.scaling
        )
        return heard.view_as(wide) @ self.to_values
