# "Improving Speech Recognition Robustness" (Gabbouj, Räsänen and Senhaji), at full size. Needs LibriSpeech.
# The report gives no optimiser, number of epochs, kernel sizes or test noise; those here are choices.
seed: 1
data_folder: !PLACEHOLDER
output_folder: null  # null is results/CORPUS/FILE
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

compute_features: !new:robustmix.models.Features {kind: spectrogram, normalise: utterance}
encoder: !new:robustmix.models.RecurrentEncoder
    input_size: 161
    cnn_channels: 32
    cnn_kernels: [[11, 41], [11, 21]]
    cnn_strides: [[2, 2], [1, 2]]
    cell: gru
    rnn_layers: 5
    rnn_size: 512
ctc_lin: !name:robustmix.models.ctc_head

opt_class: !name:torch.optim.AdamW
    lr: !ref <lr>
    weight_decay: !ref <weight_decay>
    fused: true
lr_annealing: !new:robustmix.training.WarmCosine {warm_up: 0.1}
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
    save_file: !ref <output_folder>/train_log.txt
