# A recipe in SpeechBrain's usual style. The three blocks marked "robustmix" are all that it adds.
seed: 1
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>]
train_csv: !PLACEHOLDER  # as `robustmix prepare` writes it
valid_csv: null  # null is valid.csv beside it, if there is one
data_folder: ""
output_folder: results/plug_in
number_of_epochs: 20
output_neurons: 64

# robustmix: a counter that data workers see advance
epoch_counter: !new:robustmix.training.SharedEpochCounter
    limit: !ref <number_of_epochs>

# robustmix: a dynamic item, which can do everything, other talkers and curricula included
augment_item: !new:robustmix.training.AugmentItem
    transform: !new:robustmix.augment.Curriculum
        stages: shuffled
        policy: !new:robustmix.augment.Policy
            talkers: !ref <train_csv>
            methods: [speed, babble, talker]
        number_of_epochs: !ref <number_of_epochs>
    epoch_counter: !ref <epoch_counter>
    seed: !ref <seed>

wav_augment: !new:speechbrain.augment.augmenter.Augmenter
    augment_prob: 0.5
    augmentations:
        - !new:speechbrain.augment.time_domain.DropFreq
        # robustmix: any transform that needs no speaker, beside SpeechBrain's own
        - !new:robustmix.training.AugmentBatch
            transform: !new:robustmix.augment.Reverb

model: !new:speechbrain.lobes.models.CRDNN.CRDNN
    input_size: 40
    cnn_channels: [8, 16]
    time_pooling: true
    rnn_class: !name:speechbrain.nnet.RNN.LSTM
    rnn_layers: 1
    rnn_neurons: 128
    dnn_blocks: 1
    dnn_neurons: 128

modules:
    features: !new:speechbrain.lobes.features.Fbank
    normalize: !new:speechbrain.processing.features.InputNormalization
        norm_type: sentence
    model: !ref <model>
    ctc_lin: !new:speechbrain.nnet.linear.Linear
        input_size: 128
        n_neurons: !ref <output_neurons>

opt_class: !name:torch.optim.Adam
    lr: 0.002
dataloader_options:
    batch_size: 8
    shuffle: true
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
    save_file: !ref <output_folder>/train_log.txt
