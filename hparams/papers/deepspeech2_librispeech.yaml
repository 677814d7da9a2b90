# "Improving Speech Recognition Robustness" (Gabbouj, Räsänen and Senhaji), at full size. Needs LibriSpeech.
# The report gives no optimiser, number of epochs, kernel sizes or test noise; those here are choices.
seed: 1
data_folder: !PLACEHOLDER
train_fraction: 0.5  # the study also has 0.1, 0.2 and 0.4
tokens: char

curriculum: augmented_then_clean
augmented_share: 0.5
augmentations: [vtlp, shift, speed, reverb, channel, babble, noise]
noise_folder: null
rooms_folder: null

number_of_epochs: 30
batch_seconds: 400
lr: 0.0005
weight_decay: 0.01
lanes: 1

sweeps: [noise]
snr: [40, 30, 20, 10, 5, 0, -5, -10]

model: !name:robustmix.models.DeepSpeech2
    features: spectrogram
    cnn_channels: 32
    cnn_kernels: [[11, 41], [11, 21]]
    cnn_strides: [[2, 2], [1, 2]]
    rnn_layers: 5
    rnn_size: 512
