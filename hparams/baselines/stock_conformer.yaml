# The baseline for conformer.yaml: SpeechBrain's own Fbank, Conformer and Augmenter, for about as much CPU time.
seed: 1
data_folder: null
output_folder: null  # null is results/CORPUS/FILE

tokens: char
vocab_size: 128

curriculum: stock
valid_audio: augmented  # as the other models are validated
noise_folder: null
rooms_folder: null

number_of_epochs: 9
checkpoints_averaged: 2  # five would reach back to epochs that have learnt little
batch_seconds: 33
lr: 0.001
weight_decay: 0.05

size: 128
layers: 4
inner_size: 256
dropout: 0.1

compute_features: !new:speechbrain.lobes.features.Fbank {n_mels: 40}
normalize: !new:speechbrain.processing.features.InputNormalization {norm_type: sentence}
encoder:
    - !new:speechbrain.lobes.models.convolution.ConvolutionFrontEnd
        input_shape: (8, 10, 40)
        num_blocks: 2
        num_layers_per_block: 1
        out_channels: (32, 32)
        kernel_sizes: (3, 3)
        strides: (3, 1)
        residuals: (False, False)
    - !new:speechbrain.lobes.models.transformer.TransformerASR.TransformerASR
        input_size: 448
        tgt_vocab: 1  # of the decoder, which has no layers
        num_decoder_layers: 0
        encoder_module: conformer
        attention_type: RelPosMHAXL
        normalize_before: true
        causal: false
        d_model: !ref <size>
        nhead: 4
        num_encoder_layers: !ref <layers>
        d_ffn: !ref <inner_size>
        kernel_size: 11
        dropout: !ref <dropout>
ctc_lin: !name:speechbrain.nnet.linear.Linear

opt_class: !name:torch.optim.AdamW
    lr: !ref <lr>
    weight_decay: !ref <weight_decay>
    fused: true
lr_annealing: !new:robustmix.training.WarmCosine {warm_up: 0.05}
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
    save_file: !ref <output_folder>/train_log.txt
