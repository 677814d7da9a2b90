# Opens in speechbrain.inference.EncoderASR where robustmix is installed.
model: !new:robustmix.models.CRDNN
    vocab_size: 7
    features: "log_mel"
    bands: 40
    normalise: "level"
    masks: [0.2, 0.08]
    cnn_channels: 2
    cnn_kernels: [[5, 5], [5, 5], [3, 3]]
    cnn_strides: [[2, 1], [2, 2], [1, 2]]
    rnn_layers: 1
    rnn_size: 4
    dnn_size: 8
    dropout: 0.15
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
