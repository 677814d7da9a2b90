# Opens in speechbrain.inference.EncoderASR where robustmix is installed.
model: !new:robustmix.models.Assembled
    vocab_size: 13
    compute_features: !new:robustmix.models.Features
        kind: "log_mel"
        bands: 40
        normalise: "utterance"
    fea_augment: !new:robustmix.models.SpecAugment
        band_share: 0.1
        time_share: 0.02
        stretches: 4
        warp: 0.04
    encoder: !new:robustmix.models.ConformerEncoder
        input_size: 40
        cnn_channels: 2
        cnn_kernels: [[5, 3], [3, 3], [3, 3]]
        cnn_strides: [[3, 1], [1, 2], [1, 2]]
        size: 8
        layers: 2
        inner_size: 8
        heads: 4
        kernel_size: 11
        window: 32
        dropout: 0.05
    ctc_lin: !name:robustmix.models.ctc_head {}
tokenizer: !new:sentencepiece.SentencePieceProcessor
encoder: !new:robustmix.models.inference.Encoder [!ref <model>]
decoder: !new:robustmix.models.inference.Decoder [!ref <model>, !ref <tokenizer>, null]
decoding_function: !name:robustmix.models.inference.decode [!ref <decoder>]
modules:
    encoder: !ref <encoder>
    decoder: !ref <decoder>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        model: !ref <model>
        tokenizer: !ref <tokenizer>
