# Listen, Attend and Spell with joint CTC, sized for a laptop. docs/training.md lists every key.
seed: 1
data_folder: null  # a corpus folder or a manifest; null is the synthetic demo corpus

# Targets: char, piece (SentencePiece, up to vocab_size) or phone
tokens: piece
vocab_size: 128

# Augmentation. Without folders, noise is generated and rooms are simulated.
curriculum: clean_then_augmented
spliced_share: 0.5
noise_folder: null
rooms_folder: null

number_of_epochs: 105
demo_epochs: 40  # in place of number_of_epochs on the demo corpus
batch_seconds: 50
optimizer: muon
lr: 0.004
weight_decay: 0.2

pyramid: [2, 1, 1]  # a listener layer each, which first joins that many frames
listener_size: 128
speller_size: 128
dropout: 0.15
ctc_weight: 0.5
beam_size: 4

model: !name:robustmix.models.LAS
    features: log_mel
    bands: 40
    masks: [0.2, 0.08]
    cnn_kernels: [[5, 5], [3, 3]]
    cnn_strides: [[2, 2], [1, 2]]
    pyramid: !ref <pyramid>
    listener_size: !ref <listener_size>
    speller_size: !ref <speller_size>
    attention_size: 64
    location_aware: true
    dropout: !ref <dropout>
    label_smoothing: 0.1
    teacher_forcing: [1.0, 0.9]
    ctc_weight: !ref <ctc_weight>
    beam_size: !ref <beam_size>
