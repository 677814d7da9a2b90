# Opens in speechbrain.inference.EncoderASR where robustmix is installed.
model: !new:robustmix.models.Assembled
    vocab_size: 13
    compute_features: !new:speechbrain.lobes.features.Fbank
        n_mels: 24
    normalize: !new:speechbrain.processing.features.InputNormalization
        norm_type: "global"
    fea_augment: !new:speechbrain.augment.freq_domain.SpectrogramDrop
        drop_length_low: 1
        drop_length_high: 3
    encoder: 
        - !new:speechbrain.lobes.models.convolution.ConvolutionFrontEnd
            input_shape: !new:builtins.tuple [[8, 10, 24]]
            num_blocks: 1
            num_layers_per_block: 1
            out_channels: !new:builtins.tuple [[4]]
            strides: !new:builtins.tuple [[2]]
        - !name:speechbrain.nnet.linear.Linear
            n_neurons: 8
        - !new:speechbrain.lobes.models.transformer.Conformer.ConformerEncoder
            num_layers: 1
            d_model: 8
            d_ffn: 8
            nhead: 2
            kernel_size: 7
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
