# A CRDNN with CTC, sized for a laptop. docs/training.md lists every key.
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

number_of_epochs: 120
demo_epochs: 40  # in place of number_of_epochs on the demo corpus
batch_seconds: 50
optimizer: muon
lr: 0.004
weight_decay: 0.2

cnn_channels: 32
rnn_layers: 3
rnn_size: 128
dropout: 0.15

model: !name:robustmix.models.CRDNN
    cnn_channels: !ref <cnn_channels>
    rnn_layers: !ref <rnn_layers>
    rnn_size: !ref <rnn_size>
    dropout: !ref <dropout>
