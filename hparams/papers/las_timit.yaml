# He and Radfar, "The Performance Evaluation of Attention-Based Neural ASR under Mixed Speech Input"
# (arXiv 2108.01245), at full size. Needs TIMIT. The paper gives no number of epochs or batch size.
seed: 1
data_folder: !PLACEHOLDER
output_folder: null  # null is results/CORPUS/FILE
timit_protocol: full  # 168 speakers with SA1 and SA2, silences unmerged; "core" is SpeechBrain's test
tokens: phone  # trained on 61, scored on 39
curriculum: clean

number_of_epochs: 100
batch_seconds: 50
lr: 0.0001
lr_schedule: constant
weight_decay: 0
checkpoints_averaged: 1
lanes: 1

sweeps: [talkers, phones]
tir: [0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30]
sets: 33
mixtures: 2000

compute_features: !new:robustmix.models.Features {kind: mfcc, bands: 26, normalise: level}
encoder: !new:robustmix.models.RecurrentEncoder
    input_size: 39
    pyramid: [2, 2]
    rnn_size: 256
speller: !name:robustmix.models.Speller
    size: 512
    attention_size: 128
    label_smoothing: 0.1
    teacher_forcing: [0.8, 0.0]

opt_class: !name:torch.optim.AdamW
    lr: !ref <lr>
    weight_decay: !ref <weight_decay>
    fused: true
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger
    save_file: !ref <output_folder>/train_log.txt
