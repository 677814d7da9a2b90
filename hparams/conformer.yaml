# A Conformer with CTC, for a few hours of speech and a laptop. docs/training.md lists every key.
seed: 1
data_folder: null  # a corpus folder or a manifest; null is the synthetic demo corpus
output_folder: null  # null is results/CORPUS/FILE

# Targets: char, piece (SentencePiece, up to vocab_size) or phone
tokens: char
vocab_size: 128

# Augmentation. Without folders, noise is generated and rooms are simulated.
curriculum: clean_then_augmented
noise_folder: null
rooms_folder: null

# Each step applies one of its transforms. The policy gives a !name: the talkers, noise, rooms and ratio it lacks.
train_snr_db: [-5, 25]
policy: !name:robustmix.augment.Policy
    talker_margin_db: 5
    steps:
        - !new:robustmix.augment.Step
            optional: true  # only with --augmentations phones ...
            probability: 0.5
            phones: !name:robustmix.augment.OverlayPhones {tir_db: [0, 10], share: 0.2}
        - !new:robustmix.augment.Step
            speed: !new:robustmix.augment.Speed {factor: [0.9, 1.1]}
        - !new:robustmix.augment.Step
            probability: 0.05
            vtlp: !new:robustmix.augment.VTLP {factor: [0.9, 1.1]}
            shift: !new:robustmix.augment.SpectralShift {shift_hz: [-60, 60]}
        - !new:robustmix.augment.Step
            probability: 0.15
            reverb: !name:robustmix.augment.Reverb {rt60_s: [0.2, 0.8]}
        - !new:robustmix.augment.Step
            probability: 0.85
            weights: {noise: 4, babble: 2, talker: 1}
            noise: !name:robustmix.augment.AddNoise
            babble: !name:robustmix.augment.AddBabble
            talker: !name:robustmix.augment.AddTalker
        - !new:robustmix.augment.Step
            probability: 0.1
            channel: !new:robustmix.augment.OneOf
                transforms:
                    - !new:robustmix.augment.BandLimit {low_hz: [0, 300], high_hz: [3400, 8000]}
                    - !new:robustmix.augment.Colouring {depth_db: [3, 12]}
                    - !new:robustmix.augment.Telephone {bits: 8}
                    - !new:robustmix.augment.Clipping {percent: [1, 10]}

number_of_epochs: 30
batch_seconds: 66
lr: 0.005
weight_decay: 0.1

cnn_channels: 32
cnn_kernels: [[5, 3], [3, 3], [3, 3]]  # time, frequency
cnn_strides: [[3, 1], [1, 2], [1, 2]]  # 33 frames a second: CTC learns slowly with few more frames than tokens
size: 128
layers: 4
inner_size: 256
dropout: 0.05

compute_features: !new:robustmix.models.Features {kind: log_mel, bands: 40, normalise: utterance}
fea_augment: !new:robustmix.models.SpecAugment {band_share: 0.1, time_share: 0.02, stretches: 4, warp: 0.04}
encoder: !new:robustmix.models.ConformerEncoder
    input_size: 40
    cnn_channels: !ref <cnn_channels>
    cnn_kernels: !ref <cnn_kernels>
    cnn_strides: !ref <cnn_strides>
    size: !ref <size>
    layers: !ref <layers>
    inner_size: !ref <inner_size>
    heads: 4
    kernel_size: 11
    window: 32
    dropout: !ref <dropout>
# A part given with !name: is built once the size of its input, and the number of tokens, are known.
ctc_lin: !name:robustmix.models.ctc_head

opt_class: !name:robustmix.training.Muon
    lr: !ref <lr>
    weight_decay: !ref <weight_decay>
lr_annealing: !new:robustmix.training.WarmCosine {warm_up: 0.05}
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
    save_file: !ref <output_folder>/train_log.txt
