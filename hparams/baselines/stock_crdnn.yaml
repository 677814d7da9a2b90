# The baseline for crdnn.yaml: SpeechBrain's own Fbank, CRDNN and Augmenter. It gets half the epochs, as each takes twice as long.
# Its batch normalisation keeps it from running under torchrun on CPUs.
seed: 1
data_folder: null
output_folder: null  # null is results/CORPUS/FILE

tokens: piece
vocab_size: 128

curriculum: stock
valid_audio: augmented  # as the other models are validated
noise_folder: null
rooms_folder: null

number_of_epochs: 60
demo_epochs: 40
batch_seconds: 30
lr: 0.003
weight_decay: 0.05
precision: fp32

rnn_layers: 3
rnn_size: 128

compute_features: !new:speechbrain.lobes.features.Fbank {n_mels: 40}
normalize: !new:speechbrain.processing.features.InputNormalization {norm_type: sentence}
encoder: !new:speechbrain.lobes.models.CRDNN.CRDNN
    input_size: 40
    dropout: 0.15
    cnn_channels: [16, 32]
    time_pooling: true
    time_pooling_size: 4
    rnn_class: !name:speechbrain.nnet.RNN.LSTM
    rnn_layers: !ref <rnn_layers>
    rnn_neurons: !ref <rnn_size>
    dnn_blocks: 1
    dnn_neurons: 256
ctc_lin: !name:speechbrain.nnet.linear.Linear

opt_class: !name:torch.optim.AdamW
    lr: !ref <lr>
    weight_decay: !ref <weight_decay>
    fused: true
lr_annealing: !new:robustmix.training.WarmCosine {warm_up: 0.1}
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
    save_file: !ref <output_folder>/train_log.txt
